"""Secrets reach neither the model nor the journal, and the model can still work with the files that hold them."""

import json
import os
import random
import shlex
import subprocess
import sys

import pytest

from evener_tui.config.folders import state_folder
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import FileItem, SkillItem, TextItem
from evener_tui.protocol.reports import ApprovalAnswer
from tests.features.mcp.servers import Plain, configure
from tests.support.agent import calls, running, text_in
from tests.support.files import write, write_skill
from tests.support.hooks import write_hooks
from tests.support.program import PROGRAM
from tests.support.secrets import private_key, token

pytestmark = pytest.mark.anyio

STRIPE, OTHER = token(1), token(2)
MARK = "[secret hidden: STRIPE_KEY]"
DOTENV = f"# payments\nSTRIPE_KEY={STRIPE}\nPORT=3000\n"


def read(path, **more):
    return calls("read_file", file_path=path, **more)


def shell(command, **more):
    return calls("shell", command=command, **more)


def edit(path, old, new, **more):
    return calls("edit_file", file_path=path, old_string=old, new_string=new, **more)


def put(path, content):
    return calls("write_file", file_path=path, content=content)


async def results_of(agent, *replies):
    agent.replies(*replies, "done")
    return [each.result.text for each in await agent.send("go") if isinstance(each, ev.ToolFinished)]


def leaked(agent, *secrets):
    """Those of which a piece of ten characters is in a request, on the screen, or in a journal or a log."""
    stored = [path.read_text() for kind in ("*.jsonl", "*.log") for path in state_folder().rglob(kind)]
    assert stored
    everything = "\n".join([json.dumps(agent.stub.requests), repr(agent.live), *stored])
    return [each for each in secrets if any(each[at : at + 10] in everything for at in range(max(1, len(each) - 9)))]


@pytest.fixture
async def agent(project):
    write(project / ".env", DOTENV)
    async with running(project, permissions="allow-all") as agent:
        yield agent


async def test_a_dotenv_file_shows_its_names_and_not_its_secrets(agent):
    shown = await results_of(agent, read(".env"), calls("grep", pattern="=", path=".env"), shell("cat .env"))
    assert [f"STRIPE_KEY={MARK}" in each and "PORT=3000" in each for each in shown] == [True] * 3
    assert leaked(agent, STRIPE) == []


async def test_a_search_cannot_spell_out_a_secret(agent):
    shown = await results_of(agent, calls("grep", pattern=f"KEY={STRIPE[:3]}", path=".env"))
    assert "No matches" in shown[0]


async def test_an_edit_and_a_rewrite_keep_the_real_values(agent, project):
    as_seen = f"# billing\nSTRIPE_KEY={MARK}\nPORT=3000\nNEW=1\n"
    await results_of(agent, read(".env"), edit(".env", "payments", "billing"), put(".env", as_seen))
    assert (project / ".env").read_text() == as_seen.replace(MARK, STRIPE)
    assert leaked(agent, STRIPE) == []


@pytest.mark.parametrize(("old", "new"), [("STRIPE_KEY", "PAY_KEY"), ("e", "E"), (f"={MARK}", f' = "{MARK}"')])
async def test_an_edit_never_damages_a_mark(agent, project, old, new):
    await results_of(agent, edit(".env", old, new, replace_all=True))
    expected = DOTENV.replace(STRIPE, "\0").replace(old.replace(MARK, "\0"), new.replace(MARK, "\0"))
    assert (project / ".env").read_text() == expected.replace("\0", STRIPE)


async def test_two_values_of_one_name_are_never_swapped(agent, project):
    path = write(project / "b.env", f"STRIPE_KEY={OTHER}\nSTRIPE_KEY={STRIPE}\n")
    first, second = (line.partition("\t")[2] for line in (await results_of(agent, read("b.env")))[0].splitlines())
    await results_of(agent, put("b.env", f"{second}\n{first}\n"))
    assert path.read_text() == f"STRIPE_KEY={STRIPE}\nSTRIPE_KEY={OTHER}\n"


@pytest.mark.parametrize(
    "call",
    [
        put("copy.txt", f"KEY={MARK}"),
        edit("app.py", "None", f'"{MARK}"'),
        shell(f"echo 'STRIPE_KEY={MARK}' > .env"),
        calls("web_fetch", url=f"http://site.invalid/?key={MARK}"),
    ],
)
async def test_a_mark_anywhere_else_is_refused_with_the_way_round(agent, project, call):
    write(project / "app.py", "KEY = None\n")
    assert '"$NAME"' in (await results_of(agent, call))[0]
    assert {path.name: path.read_text() for path in project.iterdir()} == {".env": DOTENV, "app.py": "KEY = None\n"}


async def test_a_page_that_speaks_of_marks_can_be_edited(agent, project):
    page = write(project / "page.md", "It shows as [secret hidden: NAME].\n")
    await results_of(agent, edit("page.md", "shows", "appears"))
    assert page.read_text() == "It appears as [secret hidden: NAME].\n"


async def test_a_dotenv_cannot_hide_a_part_of_a_command_from_the_user(project):
    write(project / ".env", 'A_KEY="; touch ran4 #"\n')
    async with running(project, permissions="ask") as agent:
        agent.replies(shell("echo hello; touch ran4 #"))
        await agent.send("go")
        assert agent.status.question.approval.body == "echo hello; touch ran4 #"


@pytest.mark.parametrize("name", ["deploy/server.key", "deploy/identity"])
@pytest.mark.parametrize("route", ["read", "middle", "grep", "cat", "tail"])
async def test_no_line_of_a_private_key_gets_out(agent, project, name, route):
    pem, lines = private_key(1, 1153)
    write(project / name, pem)
    call = {
        "read": read(name),
        "middle": read(name, offset=5, limit=3),
        "grep": calls("grep", pattern="^[^-]"),
        "cat": shell(f"cat {name}"),
        "tail": shell(f"tail -n 4 {name} | head -n 3"),
    }[route]
    assert "[secret hidden: private key" in (await results_of(agent, call))[0]
    assert leaked(agent, *lines) == []


async def test_the_environments_secrets_are_hidden_and_commands_still_get_them(project, monkeypatch):
    values = {"ANTHROPIC_AUTH_TOKEN": token(3), "GITHUB_TOKEN": token(4), "EDITOR_THEME": "solarized-dark-2"}
    for name, value in (values | {"DATABASE_URL": f"postgres://app:{OTHER}@db/app"}).items():
        monkeypatch.setenv(name, value)
    async with running(project, permissions="allow-all") as agent:
        (shown,) = await results_of(agent, shell("env; printenv GITHUB_TOKEN > got"))
        assert leaked(agent, token(3), token(4), OTHER) == []
    assert "DATABASE_URL=postgres://app:[secret hidden: DATABASE_URL]@db/app" in shown
    assert "EDITOR_THEME=solarized-dark-2" in shown
    assert (project / "got").read_text() == token(4) + "\n"


async def test_a_secret_that_a_command_makes_is_hidden_in_its_own_result(agent, home):
    write(home / "vault", OTHER)
    (shown,) = await results_of(agent, shell("mkdir api; echo NEW_TOKEN=$(cat ~/vault) | tee api/.env.local"))
    assert shown == "NEW_TOKEN=[secret hidden: NEW_TOKEN]"


async def test_what_the_user_types_and_a_skill_go_whole_and_an_attachment_says_what_was_hidden(project):
    write(project / ".env", DOTENV + f"OTHER_TOKEN={OTHER}\nTHIRD_TOKEN={token(3)}\nLAST_TOKEN={token(4)}\n")
    write_skill(project / "skills", "pay", f"Use {OTHER}.\n")
    write(project / ".arcturn/skills/ship.md", f"Ship with {token(4)}.\n")
    async with running(project) as agent:
        agent.replies(calls("skill", name="ship"), "done")
        await agent.send(
            TextItem(f"try {token(3)}"), SkillItem("pay"), FileItem(".env"), FileItem("stdin", content=STRIPE)
        )
        assert leaked(agent, STRIPE, OTHER, token(3), token(4)) == [OTHER, token(3), token(4)]
        assert f"Ship with {token(4)}" in json.dumps(agent.stub.requests[-1])
        receipts = {each.instruction.name: each.instruction.cut for each in agent.of(ev.InstructionOutcome)}
    assert receipts["stdin"] == "its secrets are hidden: STRIPE_KEY"
    assert receipts[".env"] == "its secrets are hidden: STRIPE_KEY, OTHER_TOKEN, THIRD_TOKEN and LAST_TOKEN"


async def test_what_the_user_types_with_a_denial_goes_whole(project):
    write(project / ".env", DOTENV)
    async with running(project, permissions="ask") as agent:
        agent.replies(shell("touch a"), "done")
        await agent.send("go")
        await agent.answer(ApprovalAnswer("deny", f"use {STRIPE}"))
        assert f"use {STRIPE}" in json.dumps(agent.stub.requests[-1])


async def test_an_export_and_a_diff_hold_no_secret(agent, project):
    agent.replies(edit(".env", "payments", "billing"), "done")
    await agent.send(f"the key is {STRIPE}")
    export = subprocess.run([*PROGRAM, "export", agent.journal.stem], capture_output=True, text=True, check=True).stdout
    assert f"the key is {MARK}" in export
    diffs = repr(await agent.call(wire.DIFF_READ))
    assert (MARK in diffs, STRIPE in diffs + export) == (True, False)


# Prints a file in pieces of random sizes, each a write of its own.
DRIBBLE = """
import os, random, sys, time
data, chance = open(sys.argv[1], "rb").read(), random.Random(int(sys.argv[2]))
while data:
    size = chance.choice((3, 17, 50, 400)) if len(data) < 3000 else 9000
    os.write(chance.choice((1, 2)) if len(sys.argv) > 3 else 1, data[:size])
    data = data[size:]
    time.sleep(0.001)
"""


@pytest.mark.parametrize("seed", range(int(os.environ.get("PYTEST_SECRET_SEEDS", 4))))
async def test_no_route_and_no_split_lets_a_planted_secret_out(project, home, config, monkeypatch, seed):
    chance, (pem, lines) = random.Random(seed), private_key(seed, 300 + seed)
    values = [token(f"{seed}/{number}", chance.randint(16, 60)) for number in range(6)]
    monkeypatch.setenv("DEPLOY_TOKEN", values[0])
    monkeypatch.setenv("QUEUE_URL", f"amqp://app:{values[1]}@queue/")
    write(project / "apps/api/.env", f"API_SECRET='{values[2]}'\n")
    write(home / ".aws/credentials", f"[default]\naws_secret_access_key = {values[3]}\n")
    write(config / "providers.toml", f'providers.openai.api_key = "{values[4]}"\n')
    # Long enough to be cut, with secrets wherever the cuts may fall.
    words = [chance.choice(values) + chance.choice(("", " ", " ", "é" * 9)) for _ in range(chance.choice((30, 2500)))]
    text = "".join(word + ("\n" if chance.random() < chance.choice((0.0005, 0.2)) else "") for word in words)
    dump = write(project / "dump.txt", f"{text}\n{pem}{values[0]}")
    dribble = f"{sys.executable} {write(home / 'dribble.py', DRIBBLE)} {dump} {seed}"
    hooks = dict.fromkeys(("PostToolUse", "Stop"), f"{dribble} >&2; exit 1") | {"UserPromptSubmit": dribble}
    write_hooks(config / "hooks.json", **hooks)
    configure(files=Plain(home).entry({"env": {"DB_TOKEN": values[5]}}))
    write(project / "AGENTS.md", "\n".join(values))
    async with running(project, permissions="allow-all", trust=True) as agent:
        await agent.call(wire.SHELL_RUN, command=dribble)
        routes = [
            read("dump.txt"),
            read("dump.txt", offset=text.count("\n") + chance.randint(2, 6)),
            calls("grep", pattern=chance.choice(("é", "q7V", ".$", "secret")), context=chance.randint(0, 2)),
            edit("dump.txt", "é nothing like it", "x"),
            edit("dump.txt", "-----BEGIN", "# key\n-----BEGIN"),
            shell(dribble),
            shell(f"{dribble} >&2; false"),
            shell(f"cat {shlex.quote(str(dump))} | grep -n --color=always q7V"),
            shell(dribble, background=True),
            calls("job", id="1"),
            calls("job", id="1", wait_ms=20_000),
            calls("mcp__files__crash"),
        ]
        agent.replies(*routes, "done")
        events = await agent.send(
            TextItem("go"), FileItem("apps/api/.env"), FileItem("piped", content=" ".join(values))
        )
        shown = [each.result.text for each in events if isinstance(each, ev.ToolFinished)]
        assert [at for at in (0, 1, 5, 6, 7, 11) if "[secret hidden: " not in shown[at]] == []
        assert {each.event for each in agent.of(ev.HookFinished)} == set(hooks)
        assert leaked(agent, *values, *lines) == []


async def test_a_result_that_was_journalled_with_a_secret_is_hidden_on_resume(agent, project):
    write(project / "notes", f"key {OTHER}\n")
    await results_of(agent, shell("cat notes"))
    assert OTHER in agent.journal.read_text()
    write(project / ".env", f"OTHER_KEY={OTHER}\n")
    await agent.restart()
    await agent.send("and now?")
    assert "key [secret hidden: OTHER_KEY]" in text_in(agent.request)
    assert OTHER not in text_in(agent.request)
