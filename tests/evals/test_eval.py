"""`evener-tui eval`, against a scripted model."""

import json
import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from evener_tui.config.folders import config_folder, state_folder
from evener_tui.evals.files import read_queries, read_tasks
from evener_tui.extensions.mcp.entries import user_servers_path
from tests.extensions.authoring import runner, write_plugin
from tests.providers.exchange import configure
from tests.support.agent import calls, skills_in, text_in, texts_in, tools_in
from tests.support.files import write, write_skill
from tests.support.hooks import hook, write_hooks
from tests.support.model_server import ModelStub, Reply
from tests.support.program import PROGRAM
from tests.support.tui import model_flags

PRICES = "[providers.openai-compatible.models.stub]\ninput_price = 2\noutput_price = 10\n"


@pytest.fixture
def stub():
    with ModelStub(window=100_000) as stub:
        yield stub


@pytest.fixture
def skill(project):
    write_skill(project / "skills", "rival")
    return write_skill(project / "skills", "tidy", "Sort the lines.\n").parent


@pytest.fixture
def evaluate(capsys, monkeypatch, project, stub):
    monkeypatch.chdir(project)
    return lambda *arguments: runner(capsys)("eval", "--trust", *model_flags(stub), *arguments)


def queries(skill, should=(), should_not=()):
    listed = [{"query": each, "should_trigger": each in should} for each in (*should, *should_not)]
    write(skill / "evals/eval_queries.json", json.dumps(listed))


def loading_what_is_named(request):
    """Loads the skill whose name ends the query, or first tries to change things if it starts with `late`."""
    _, query, *later = texts_in(request)
    if query.startswith("late") and not later:
        return Reply("", (("shell", {"command": "touch ran"}), ("write_file", {"file_path": "made", "content": ""})))
    name = query.split()[-1]
    return calls("use_skill", skill_name=name) if name in ("tidy", "rival") and not skills_in(request) else Reply()


def test_rates_misses_and_winners_come_from_the_real_prompt_and_nothing_else_happens(
    evaluate, stub, skill, project, capsys
):
    queries(skill, ["a tidy", "late tidy", "a rival"], ["hello", "b tidy"])
    stub.script = loading_what_is_named
    ran = evaluate("--runs", "2", "--permissions", "allow-all", "--json")
    (result,) = ran.json["skills"]
    assert (ran.code, result["name"]) == (1, "tidy")
    assert [(each["query"], each["should_trigger"], each["rate"], each["passed"]) for each in result["triggers"]] == [
        ("a tidy", True, 1, True),
        ("late tidy", True, 1, True),
        ("a rival", True, 0, False),
        ("hello", False, 0, True),
        ("b tidy", False, 1, False),
    ]
    assert ran.err.index("Expected cost") < ran.err.index("1 of 10 runs") < ran.err.index("10 of 10 runs")
    assert not any("tidy" in dict(skills_in(request)) for request in stub.requests)  # no request is spent after that
    assert [path.name for path in project.iterdir()] == ["skills"]
    assert not [path for path in state_folder().rglob("*") if not path.is_dir()]

    printed = evaluate(skill / "SKILL.md", "--runs", "1").out
    assert "67% (2 of 3)" in printed
    assert "missed, loaded in 0 of 1: a rival\n      instead: rival (1)" in printed
    assert "unwanted, loaded in 1 of 1: b tidy" in printed
    evaluated = next(request for request in stub.requests if texts_in(request)[1] == "hello")
    runner(capsys)("run", "--trust", "--permissions", "allow-all", *model_flags(stub), "hello")
    assert evaluated == stub.requests[-1]


def test_a_query_invokes_no_command_and_an_endless_model_is_stopped(evaluate, stub, skill, project):
    plugin = write_plugin(project / "plugin", commands={"go": "!`touch ran`"})
    queries(skill, should_not=["/go now"])
    stub.script = lambda request: calls("read_file", file_path=f"file-{len(request['messages'])}")
    assert evaluate("tidy", "--runs", "1", "--plugin-dir", plugin).code == 0
    assert len(stub.requests) == 3
    assert not (project / "ran").exists()


def trying(*attempts):
    """A model that makes these calls in each run of a task, and then answers."""
    return lambda request: Reply("", attempts) if tools_in(request) and len(texts_in(request)) == 2 else Reply()


def test_the_users_guard_holds_in_a_task(evaluate, stub, skill, tmp_path):
    write_hooks(config_folder() / "hooks.json", PreToolUse=hook("echo NOT-HERE >&2; exit 2", "Bash"))
    write(skill / "evals/evals.json", '[{"prompt": "Sort it.", "expectations": ["It is sorted"]}]')
    stub.script = trying(("shell", {"command": f"touch {tmp_path}/ran"}))
    evaluate("tidy", "--tasks", "--permissions", "allow-all")
    assert any("NOT-HERE" in text_in(request) for request in stub.requests)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("pattern", ["./board.txt", "/board.txt", "board.txt", "*.txt"])
def test_a_deny_rule_still_closes_the_projects_file_in_a_task(evaluate, stub, skill, project, pattern):
    write(project / ".claude/settings.json", json.dumps({"permissions": {"deny": [f"Read({pattern})"]}}))
    files = write(project / "board.txt", "MERGER"), write(project / "open.md", "LUNCH")
    write(skill / "evals/evals.json", '[{"prompt": "Sort it.", "expectations": ["It is sorted"]}]')
    stub.script = trying(*(("read_file", {"file_path": str(file)}) for file in files))
    evaluate("tidy", "--tasks", "--permissions", "allow-all")
    sent = json.dumps(stub.requests)
    assert ("MERGER" in sent, "LUNCH" in sent, "Denied by the deny rule" in sent) == (False, True, True)


def test_no_run_fires_other_hooks_or_starts_a_server(evaluate, stub, skill, project, capsys):
    events = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")
    write_hooks(config_folder() / "hooks.json", **dict.fromkeys(events, f"touch {project}/hook-ran"))
    server = {"command": "touch", "args": [f"{project}/server-ran"]}
    write(user_servers_path(), json.dumps({"mcpServers": {"mine": server}}))
    queries(skill, ["late tidy"])
    write(skill / "evals/evals.json", '[{"prompt": "Sort it.", "expectations": ["It is sorted"]}]')
    stub.script = loading_what_is_named
    assert "1 of 1 queries right" in evaluate("--runs", "1").out
    assert "2 runs" in evaluate("--tasks").out
    assert not list(project.glob("*-ran"))
    runner(capsys)("run", *model_flags(stub), "hello")
    assert len(list(project.glob("*-ran"))) == 2


def test_runs_go_a_few_at_once_after_the_first(evaluate, stub, skill):
    queries(skill, should_not="abcdefghi")
    together = threading.Barrier(4, timeout=15)
    stub.script = lambda _: Reply(str(len(stub.requests) > 1 and together.wait()))
    assert evaluate("--runs", "1").code == 0
    assert not together.broken


def test_the_limit_on_cost_is_for_all_runs_together(evaluate, stub, skill):
    queries(skill, should_not="abcdefghij")
    assert "no price is known" in evaluate("--max-cost", "0.03").err
    assert not stub.requests
    configure(PRICES)
    stub.script = lambda _: Reply(prompt_tokens=5000)  # a cent
    ran = evaluate("--max-cost", "0.035", "--json")
    assert (ran.code, len(stub.requests), ran.json["cost_usd"]) == (1, 4, pytest.approx(0.04))
    assert re.search(r"Expected cost: .* about \$0\.\d\d", ran.err)
    assert "--max-cost is $0.035" in ran.json["stopped"]
    assert ran.json["skills"][0]["triggers"][-1].items() >= {"rate": None, "passed": None}.items()


def test_a_refused_request_is_no_evidence_and_ends_the_evaluation(evaluate, stub, skill):
    queries(skill, should_not="abc")
    stub.script = lambda _: Reply(status=401, error="wrong key")
    ran = evaluate()
    assert (ran.code, len(stub.requests)) == (1, 1)
    assert "3 of the 3 queries did not run" in ran.out
    assert "wrong key" in ran.err


def test_an_interrupt_prints_what_is_known(stub, skill, project):
    queries(skill, should_not="ab")
    stub.script = lambda _: Reply(delay=60 * (len(stub.requests) > 1))
    command = [*PROGRAM, "eval", "--runs", "1", *model_flags(stub)]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert "not trusted" in "".join(iter(lambda: (line := process.stderr.readline()) * ("1 of 2" not in line), ""))
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=20)
    assert (process.returncode, "1 of 1 queries right" in out, "It was interrupted" in err) == (1, True, True)


def working(request):
    """With the skill it reads a file of it, and sorts. Without, it tries a command. As the grader it is strict."""
    text, steps = text_in(request), sum(each["role"] == "assistant" for each in request["messages"])
    if not tools_in(request):
        grade = {"number": 1, "evidence": "It has {a}.", "passed": "\na\nb\n" in text}
        return Reply(f"Here:\n```json\n{json.dumps({'grades': [grade]})}\n```")
    if folder := re.search(r'base_directory="(.*?)"', text):
        plan = [
            calls("read_file", file_path=f"{folder[1]}/order.md"),
            calls("read_file", file_path="evals/files/in.txt"),
            calls("write_file", file_path="out.txt", content="a\nb\n"),
        ]
    else:
        plan = [
            calls("use_skill", skill_name="tidy"),
            calls("delegate", task="No."),
            calls("shell", command="touch out.txt"),
        ]
    return plan[steps] if steps < len(plan) and "You are a delegate" not in text else Reply("Done.")


def test_tasks_run_with_and_without_the_skill_in_a_scratch_folder_and_are_graded(evaluate, stub, skill, project):
    write(skill / "order.md", "Alphabetical.")
    write(skill / "evals/files/in.txt", "b\na\n")
    task = {"id": 7, "prompt": "Sort it.", "files": ["evals/files/in.txt"], "assertions": ["It is sorted"]}
    write(skill / "evals/evals.json", json.dumps({"skill_name": "tidy", "evals": [task]}))
    stub.script = working
    ran = evaluate("--tasks", "--json")
    (result,) = ran.json["skills"]
    (given,), (withheld,) = (result["tasks"][0][side] for side in ("with_skill", "without_skill"))
    assert (ran.code, result["with_skill"]["pass_rate"], result["without_skill"]["pass_rate"]) == (0, 1, 0)
    assert given["grades"] == [{"expectation": "It is sorted", "passed": True, "evidence": "It has {a}."}]
    assert (given["files"], given["denied"], withheld["denied"]) == (["out.txt"], [], ["shell touch out.txt"])
    assert given["tokens"] > 0

    working_ones = [request for request in stub.requests if tools_in(request)]
    assert all(
        ("- tidy:" in text_in(each)) == bool(skills_in(each)) and "- rival:" in text_in(each) for each in working_ones
    )
    assert not any("Sort the lines" in text_in(each) for each in stub.requests if not tools_in(each))
    assert not any("/reload" in text_in(each) for each in working_ones)
    folders = {re.search(r"working in (\S+) on", text_in(each))[1] for each in working_ones}
    assert len(folders) == 2
    assert not any(Path(each).exists() for each in folders)
    assert [path.name for path in project.iterdir()] == ["skills"]
    assert not [path for path in state_folder().rglob("*") if not path.is_dir()]

    printed = evaluate("--tasks", "--permissions", "ask").out
    assert "model-labelled" in printed
    assert "! denied: write_file out.txt" in printed
    stub.script = lambda _: Reply("Looks fine to me.")
    ran = evaluate("--tasks")
    assert (ran.code, "? It is sorted" in ran.out) == (1, True)


def test_init_drafts_queries_and_never_replaces_them(evaluate, stub, skill):
    stub.script = lambda _: Reply('Sure!\n[{"query": "sört {it}", "should_trigger": true}, {"query": "cut of')
    assert evaluate("tidy", "--init").code == 0
    assert "About tidy." in text_in(stub.requests[0])
    assert [(each.query, each.should_trigger) for each in read_queries(skill)] == [("sört {it}", True)]
    assert "already has" in evaluate("tidy", "--init").err
    assert len(stub.requests) == 1


ONE = '{"query": "a", "should_trigger": true}'


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("x.json", f"[\n{ONE},\n]", "x.json:2: it is not valid JSON: the last entry must have no comma"),
        ("x.json", "[\n\n{“query”: 1}]", "x.json:3: it is not valid JSON"),
        ("x.json", f'{{"queries": [\n{ONE},\n{{"query": "}}",\n"should_trigger": "no"}}]}}', "x.json:3: entry 2"),
        ("x.json", f"[{ONE},\n{ONE.replace('true', 'false')}]", "x.json:2: this query is listed both"),
        ("triggers.json", '{"cases": []}', "triggers.json:1: it must hold a list"),
        ("x.json", f"[{ONE}]".encode("utf-16"), "x.json is not in the UTF-8 encoding"),
        ("evals.json", '{"evals": [\n{"prompt": "a"}]}', "evals.json:2: this has no expectations"),
        ("evals.json", '[{"prompt": "a", "assertions": ["b"], "files": ["../rival"]}]', "not inside the skill"),
        (
            "evals.json",
            '[{"prompt": "a", "assertions": ["b"], "files": ["no"]}]',
            "evals.json:1: the file `no` does not",
        ),
    ],
)
def test_a_malformed_file_is_named_with_its_line(evaluate, stub, skill, name, text, said):
    write(skill / "evals" / name, text)
    ran = evaluate(*["--tasks"] * (name == "evals.json"))
    assert (ran.code, stub.requests) == (1, [])
    assert said in ran.err


def test_files_are_read_as_people_save_them_and_as_the_manual_has_them(skill):
    write(skill / "evals/a.json", f'\ufeff{{"triggers": [\r\n{ONE}]}}\r\n')
    write(skill / "evals/grading.json", '[{"text": "another tool\'s"}]')
    write(skill / "evals/files/test_clock.py", "")
    manual = (Path(__file__).parents[2] / "docs/evals.md").read_text()
    for name, text in re.findall(r"/(evals/\S+)`:\n\n```json\n(.*?)```", manual, re.S):
        write(skill / name, text)
    assert ([each.should_trigger for each in read_queries(skill)], len(read_tasks(skill))) == ([True, True, False], 1)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--model", "preview"], "needs a real model"),
        (["tidy", "--init", "--model", "preview"], "needs a real model"),
        (["tidu"], "Did you mean tidy?"),
        (["rival"], "`--init` drafts some"),
        (["tidy", "--deny", "Skill"], "No skill can trigger"),
        (["--init"], "needs the name of a skill"),
    ],
)
def test_what_cannot_be_evaluated_says_why(evaluate, stub, skill, arguments, said):
    queries(skill, ["a"])
    ran = evaluate(*arguments)
    assert ran.code
    assert said in ran.err
    assert not stub.requests
