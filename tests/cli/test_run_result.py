"""`run --result`, `--output-schema` and `--instructions`, and what `run` says of denied calls."""

import json
import os
import shlex
import signal
import subprocess
from threading import Event

import jsonschema
import pytest

from evener_tui.cli.main import main
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.session.store.journal import sessions_folder
from tests.cli.test_run import run, stub  # noqa: F401
from tests.providers.streams import chat, message_item, messages, responses, sse, text_block
from tests.support.agent import calls, running, text_in, texts_in
from tests.support.files import write
from tests.support.hooks import deciding, write_hooks
from tests.support.model_server import Reply
from tests.support.program import PROGRAM
from tests.support.secrets import token

# ruff: noqa: F811

SCHEMA = '{\n  "type": "object",\n  "required": ["größe"]\n}\n'


@pytest.fixture
def result(run):
    """Of a run with these arguments."""
    return lambda *arguments: json.loads(run("--result", "-", *arguments)[1])


def test_the_result_says_what_happened_and_fits_its_schema(run, stub, project, config, capsys, tmp_path):
    prices = 'base = "openai-compatible"\n[providers.local.models.stub]\ninput_price = 1\noutput_price = 2\n'
    write(config / "providers.toml", f'[providers.local]\nbase_url = "{stub.url}"\n{prices}')
    write(project / "skills/tidy/checks.toml", '[[check]]\nquote = "The body of tidy."\ndid = "Tests"\n')
    stub.flags, many = ["--model", "local/stub"], "for n in $(seq 60); do echo > f$n; done"
    stub.replies = [calls("write_file", file_path="a.txt", content="a"), calls("shell", command=many), Reply("Done.")]
    flags = ("--permissions", "allow-all", "--skill", "tidy", "--require-checks")
    assert run(*flags, "--result", str(tmp_path / "r.json"), "go")[:2] == (1, "Done.\n")
    found = json.loads((tmp_path / "r.json").read_text())
    expected = {"status": "failed", "error_code": "checks_unmet", "answer": "Done.", "output": None, "steps": 3}
    assert found.items() >= expected.items()
    assert found["files_changed"] == sorted(["a.txt", *(f"f{n + 1}" for n in range(60))])
    assert found["receipts"] == [{"kind": "skill", "name": "tidy", "status": "delivered", "whole": True, "message": ""}]
    assert [(each["skill"], each["status"]) for each in found["checks"]] == [("tidy", "unmet")]
    usage = found["usage"]
    assert found["cost_usd"] == pytest.approx((usage["input_tokens"] + 2 * usage["output_tokens"]) / 1e6)
    assert usage["input_tokens"] > 3000
    assert (sessions_folder() / f"{found['session_id']}.jsonl").exists()
    main(["schema"])
    schema = json.loads(capsys.readouterr().out)
    jsonschema.validate(found, {"$defs": schema["$defs"], **schema["runResult"]})


def test_a_continued_run_reports_only_itself(run, result, stub):
    stub.replies = [calls("write_file", file_path="a.txt", content="a"), Reply("One.")]
    first, second = result("--permissions", "allow-all", "one"), result("--continue", "two")
    assert (first["files_changed"], second["files_changed"], second["steps"], second["cost_usd"]) == (
        ["a.txt"],
        [],
        1,
        None,
    )
    assert json.loads(run("--json", "--result", "-", "three")[1].splitlines()[-1])["type"] == "result"


@pytest.mark.parametrize(
    ("arguments", "code", "error_code", "why"),
    [
        ((), 2, "usage", "give a prompt"),
        (("--output-schema", "none.json", "go"), 2, "usage", "does not exist"),
        (("--instructions", "none.md", "go"), 2, "usage", "does not exist"),
        (("--resume", "nothing"), 1, "not_started", "nothing"),
        (("--image", "none.png", "go"), 1, "not_started", "does not exist"),
        (("--skill", "none", "go"), 1, "source_missing", "cannot be delivered"),
        (("go",), 1, "provider_error", "scripted failure"),
    ],
)
def test_a_failure_has_a_result(run, stub, arguments, code, error_code, why):
    stub.replies = [Reply(status=400)]
    exit_code, out, _ = run("--result", "-", *arguments)
    found = json.loads(out)
    assert (exit_code, found["status"], found["error_code"]) == (code, "failed", error_code)
    assert why in found["message"]


def test_with_no_model_the_result_says_so(result, stub):
    stub.flags = []
    assert result("go").items() >= {"error_code": "no_model", "session_id": None, "cost_usd": 0}.items()


@pytest.mark.parametrize("path", ["missing/r.json", "skills", "new/", "skills/tidy/SKILL.md/r.json", ""])
def test_a_path_that_cannot_be_written_is_wrong_usage(run, stub, path):
    code, _, err = run("--result", path, "go")
    assert (code, "cannot be written" in err, stub.requests) == (2, True, [])


def test_a_link_and_a_pipe_stay_but_a_link_that_the_run_makes_is_not_followed(run, stub, project, tmp_path):
    (project / "link").symlink_to(write(tmp_path / "real.json", "old"))
    os.mkfifo(project / "pipe")
    reader = os.open(project / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert (run("--result", "link", "go")[0], run("--result", "pipe", "go")[0]) == (0, 0)
    assert json.loads((tmp_path / "real.json").read_text())["answer"] == json.loads(os.read(reader, 9999))["answer"]
    os.close(reader)
    stub.replies = [calls("shell", command=f"ln -s {write(tmp_path / 'other', 'kept')} r.json")]
    run("--permissions", "allow-all", "--result", "r.json", "go")
    assert ((tmp_path / "other").read_text(), json.loads((project / "r.json").read_text())["steps"]) == ("kept", 2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_has_a_result(stub, project, number):
    stub.replies = [Reply("An answer that does not end.", hold=Event())]
    command = [*PROGRAM, "run", *stub.flags, "--json", "--result", "r.json", "--skill", "tidy", "go"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        assert any("skill_activated" in line for line in process.stdout)
        process.send_signal(number)
        process.communicate()
    found = json.loads((project / "r.json").read_text())
    assert (process.returncode, found["status"], bool(found["session_id"])) == (1, "interrupted", True)


def test_a_run_that_is_ended_while_it_waits_for_stdin_has_a_result(stub, project):
    command = [*PROGRAM, "run", *stub.flags, "--result", "r.json", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"x" * (1 << 20))  # more than a pipe holds, so the run is reading by now
        process.terminate()
    assert process.returncode == 1
    assert json.loads((project / "r.json").read_text())["status"] == "interrupted"


PATCH = "*** Begin Patch\n*** Add File: src/a.txt\n+a\n*** Add File: docs/b.txt\n+b\n*** End Patch"


@pytest.mark.parametrize(
    ("reply", "allow"),
    [
        (calls("shell", command="touch made"), ["Bash(touch made)"]),
        (calls("shell", command='touch "it\'s" && echo a > out.txt'), 3),
        (calls("shell", command="touch $(echo made)"), ["Bash"]),
        (calls("write_file", file_path="src/a [1].txt", content="a"), ["Edit(/src/**)"]),
        (calls("write_file", file_path="../out [1].txt", content="a"), 1),
        (calls("write_file", file_path=".evener/notes.txt", content="a"), 1),
        (calls("read_file", file_path="../outside/a.txt"), 1),
        (calls("apply_patch", input=PATCH), ["Edit(/src/**)", "Edit(/docs/**)"]),
    ],
)
def test_the_flags_that_are_named_permit_the_call(run, stub, tmp_path, reply, allow):
    by_delegate = allow == ["Edit(/src/**)"]
    write(tmp_path / "outside/a.txt", "a\n")
    replies = [calls("delegate", task="do it"), reply] if by_delegate else [reply]
    stub.replies = list(replies)
    _, out, err = run("--result", "-", "go")
    ((denied,), (count, flags)) = json.loads(out)["denied"], err.splitlines()[-2:]
    assert allow in (denied["allow"], len(denied["allow"]))
    assert (count, denied["tool"]) == ("1 call was denied.", reply.calls[0][0])
    stub.replies, stub.requests[:] = list(replies), []
    _, out, err = run("--result", "-", *shlex.split(flags.partition("add: ")[2]), "go")
    assert (json.loads(out)["denied"], "denied" in err + texts_in(stub.requests[len(replies)])[-1]) == ([], False)


@pytest.mark.parametrize("cause", ["deny rule", "ask rule", "plan", "hook asks", "hook blocks", "hook fails"])
def test_no_flag_is_named_where_none_would_help(run, stub, project, config, cause):
    hook = {"hook asks": deciding("ask"), "hook blocks": "exit 2", "hook fails": "./missing.sh"}.get(cause)
    if hook:
        write_hooks(config / "hooks.json", PreToolUse=hook)
    write(config / "launch.toml", '[rules]\nask = ["Bash(touch *)"]' if cause == "ask rule" else "")
    flags = {"deny rule": ("--deny", "Bash(touch *)"), "plan": ("--permissions", "plan")}.get(cause, ())
    stub.replies = [calls("shell", command="touch made")]
    _, out, err = run("--result", "-", *flags, "go")
    assert [(each["subject"], each["allow"]) for each in json.loads(out)["denied"]] == [("touch made", [])]
    assert err.splitlines()[-1].startswith("No --allow permits shell touch made: ")


def test_secrets_are_hidden_in_the_result_and_in_instructions(run, stub, project, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := token(1))
    write(project / "rules.md", f"Deploy with {secret}.")
    stub.replies = [calls("shell", command=f"./deploy {secret}")]
    _, out, _ = run("--result", "-", "--instructions", "rules.md", "go")
    ((receipt,), (denied,)) = json.loads(out)["receipts"], json.loads(out)["denied"]
    assert (receipt["whole"], "DEPLOY_TOKEN" in receipt["message"], "./deploy" in denied["subject"]) == (
        False,
        True,
        True,
    )
    (journal,) = sessions_folder().iterdir()
    assert secret not in out + text_in(stub.requests[0]) + journal.read_text().partition("model_replied")[0]


@pytest.mark.parametrize(
    ("provider", "events"),
    [
        ("openai-compatible", lambda text: chat({"content": text})),
        ("openai-responses", lambda text: responses(message_item(text))),
        ("anthropic-compatible", lambda text: messages(text_block(text))),
    ],
)
def test_stdout_is_only_the_value_with_any_provider(run, stub, project, provider, events):
    write(project / "s.json", SCHEMA)
    stub.replies = [Reply(raw=sse(events(text))) for text in ("{}", 'So:\n```json\n{"größe":\n 1}\n```')]
    assert run("--model", f"{provider}/stub", "--output-schema", "s.json", "go")[:2] == (0, '{"größe":1}\n')


def test_a_quoted_example_is_not_taken_for_the_answer(run, stub, project):
    write(project / "s.json", '{"type": "object"}')
    stub.replies = [Reply('It was:\n```json\n{"bugs": 0}\n```\nNow it is {"bugs": 2}'), Reply('{"bugs": 2}')]
    assert run("--output-schema", "s.json", "go")[:2] == (0, '{"bugs":2}\n')


def test_invalid_output_fails_and_continue_keeps_the_schema(run, result, stub, project):
    write(project / "s.json", SCHEMA)
    code, out, err = run("--output-schema", "s.json", "go")
    assert (code, out, len(stub.requests), "not valid by the output schema" in err) == (1, "", 3, True)
    assert result("--continue")["error_code"] == "invalid_output"
    stub.replies = [Reply("Still prose."), Reply('{"größe": null}')]
    assert run("--continue")[:2] == (0, '{"größe":null}\n')
    assert result("--continue", "--output-schema", "s.json")["error_code"] == "invalid_output"  # nothing is left to do
    assert run("--continue", "now in words")[:2] == (0, "ok\n")


def test_a_schema_as_people_save_it_works(result, stub, project):
    draft_4 = {"$schema": "http://json-schema.org/draft-04/schema#", "items": [{"$ref": "#/definitions/a"}]}
    tree = {"$id": "https://example.invalid/tree", "type": "array", "items": {"$ref": "tree"}}
    for saved in (
        json.dumps(draft_4 | {"definitions": {"a": {"type": "array"}}}, indent=1)
        .replace("\n", "\r\n")
        .encode("utf-8-sig"),
        f"\n\n{json.dumps(tree)}  ",
    ):
        write(project / "s.json", saved)
        stub.replies = [Reply("[1]"), Reply("[[]]")]
        assert result("--output-schema", "s.json", "go")["output"] == [[]]


@pytest.mark.parametrize(
    ("saved", "why"),
    [
        (SCHEMA.encode("utf-16"), "UTF-8"),
        ('{"type": "object",}', "comma"),
        ("", "empty"),
        ("[]", "not a JSON object"),
        ('{"type": "text"}', "at $.type"),
        ('{"$schema": 7, "type": "string"}', "not a valid JSON Schema"),
        ('{"pattern": "("}', "not a valid JSON Schema"),
        ('{"name": "answer", "schema": {"type": "object"}}', "would accept any answer"),
        ('{"$ref": "#"}', "only to itself"),
        ('{"items": {"$ref": "#/$defs/none"}}', "not a part of it"),
        ('{"items": {"$ref": "other.json"}}', "None is fetched"),
        ('{"items": {"$ref": "file://PROJECT/other.json"}}', "None is fetched"),
        ('{"items": {"$ref": "#/parts/a"}, "parts": {"a": {"$ref": "URL/other.json"}}}', "None is fetched"),
    ],
)
def test_a_bad_schema_is_wrong_usage(run, stub, project, saved, why):
    write(project / "other.json", "{}")
    if isinstance(saved, str):
        saved = saved.replace("URL", stub.url).replace("PROJECT", str(project))
    write(project / "s.json", saved)
    code, _, err = run("--output-schema", "s.json", "go")
    assert (code, stub.requests, stub.lookups) == (2, [], [])
    assert why in err


def test_instructions_get_a_receipt_and_stay_with_the_session(run, result, stub, project):
    rules = write(project / "rules.md", "Größe first.\r\nThen $ARGUMENTS.\r\n".encode("utf-8-sig"))
    assert "✓ rules.md delivered whole" in run("--instructions", "rules.md", "go")[2]
    rules.unlink()
    write(project / "more.md", "One more.")
    stub.replies = [calls("delegate", task="look")]
    assert [each["name"] for each in result("--continue", "--instructions", "more.md", "go")["receipts"]] == ["more.md"]
    assert all("Größe first.\nThen $ARGUMENTS.\n" in texts_in(each)[0] for each in stub.requests)
    write(rules, "Changed.")
    assert "rules.md delivered whole" in run("--continue", "--instructions", "./rules.md", "go")[2]
    assert [each in text_in(stub.requests[-1]) for each in ("Größe", "Changed.", "One more.")] == [False, True, True]


def test_instructions_that_do_not_fit_send_nothing(result, stub, project):
    write(project / "rules.md", "Many words. " * 20_000)
    found = result("--context-window", "16000", "--instructions", "rules.md", "go")
    assert (found["error_code"], stub.requests) == ("context_budget", [])


@pytest.mark.anyio
async def test_instructions_outlast_a_withdrawal_a_compaction_and_a_restart(project):
    async with running(project, instructions={"rules.md": "Be brief."}) as agent:
        agent.replies(Reply(status=400), "A long answer. " * 9000)
        await agent.send("refused")
        await agent.do(wire.TURN_WITHDRAW)
        await agent.send("one")
        await agent.send("two")
        await agent.compact()
        await agent.restart(instructions={})
        await agent.send("three")
        assert agent.of(ev.CompactionPublished)
        assert text_in(agent.request).count("Be brief.") == 1
        assert [each.status for each in agent.of(ev.InstructionOutcome)] == ["pending", "delivered"]
        assert [row.state for row in (await agent.call(wire.CONTEXT_READ)).ledger] == ["present"]
        assert [each.code for each in agent.of(ev.Notice) if each.code.startswith("source_")] == []
