"""Modes, plans, rules and the review, from the keyboard."""

import subprocess

import pytest

from evener_tui.client.draft import Draft
from tests.support.agent import calls, skills_in, text_in
from tests.support.files import needs, write
from tests.support.model_server import Reply
from tests.support.tui import opened

pytestmark = pytest.mark.anyio
PLAN = "# Steps\n\n1. Write `a.txt`.\n2. Stop."


def play(stub, *replies):
    left = iter(replies)
    stub.script = lambda _: next(left, Reply("all done"))


def shell(command):
    return calls("shell", command=command)


async def test_shift_tab_takes_effect_before_what_is_typed_after_it(project, stub):
    play(stub, calls("write_file", file_path="a.txt", content="x"))
    async with opened(project, stub=stub) as tui:
        await tui.shows("ask (⇧Tab)")
        await tui.press("shift+tab", *"go", "enter")
        await tui.shows("all done")
        await tui.shows("accept-edits (⇧Tab)")
    assert (project / "a.txt").read_text() == "x"


async def test_a_plan_is_sent_back_and_then_accepted_and_typing_answers_nothing(project, stub):
    presenting = calls("present_plan", plan=PLAN)
    play(
        stub,
        presenting,
        calls("present_plan", plan=f"{PLAN}\n3. Test."),
        calls("write_file", file_path="a.txt", content="x"),
    )
    async with opened(project, stub=stub, size=(80, 30)) as tui:
        await tui.type("/plan add a file\n")
        await tui.shows("? Go ahead with this plan?")
        await tui.type("yes, test")
        assert (tui.draft, len(stub.requests)) == (Draft("yes, test"), 1)
        await tui.press("ctrl+s")
        await tui.until(lambda: len(stub.requests) == 2)
        await tui.shows("3. Test. Enter opens it")
        await tui.press("ctrl+x", "e")
        await tui.shows("✓ the plan delivered whole")
        await tui.shows("all done")
    assert "Plan mode is on" in text_in(stub.requests[0])
    assert "yes, test" in text_in(stub.requests[1])
    assert skills_in(stub.requests[-1], "command") == [("plan", f"{PLAN}\n3. Test.")]
    assert (project / "a.txt").exists()


async def test_two_answers_cover_a_days_commands_and_the_next_days(project, stub):
    subprocess.run([needs("git"), "init", "-q"], cwd=project, check=True)
    commands = ["git status", "make test", "git diff --stat", "make test -s"]
    for answers in (("p", "p"), ()):
        play(stub, *(shell(each) for each in commands))
        async with opened(project, stub=stub, size=(100, 40)) as tui:
            await tui.type("go\n")
            for answer, asked in zip(answers, ("git status", "make test"), strict=False):
                await tui.shows(f"? Run {asked}")
                await tui.press("ctrl+x", answer)
            await tui.shows("all done")
            assert tui.text.count("· rule ") + tui.text.count("· read-only") == 4 - len(answers)


async def test_a_refused_rule_keeps_its_edit_and_a_saved_one_can_be_removed(project, stub):
    play(stub, shell("touch one"), shell("touch other"))
    async with opened(project, "--deny", "Bash(sudo *)", stub=stub, size=(100, 30)) as tui:
        await tui.type("go\n")
        await tui.shows("? Run touch one")
        await tui.press("ctrl+x", "e", "ctrl+u")
        await tui.type("Bash(touch o*\np")
        await tui.shows("Your answer")
        await tui.shows("? Run touch one")
        await tui.press("ctrl+x")
        await tui.shows("Rule: Bash(touch o*")
        await tui.type("e)\np")
        await tui.shows("all done")
        await tui.type("/permissions sudo ls\n")
        await tui.shows("--deny")
        await tui.press("escape")
        await tui.type("/permissions\n")
        await tui.shows("allow Bash(touch o*)")
        await tui.press("down", "delete")
        await tui.shows("can only be removed there")
        await tui.press("down", "delete")
        await tui.shows("Removed: Bash(touch o*)")
        assert "allow " not in tui.text.partition("Permissions")[2]
    assert (project / "other").exists()


@pytest.mark.parametrize(("key", "then"), [("y", "? Run touch made"), ("p", "all done")])
async def test_a_projects_allow_rule_holds_only_once_it_is_confirmed(project, stub, key, then):
    write(project / ".evener/launch.toml", '[rules]\nallow = ["Bash(touch *)"]\n')
    play(stub, shell("touch made"))
    async with opened(project, stub=stub) as tui:
        await tui.type("/trust\n")
        await tui.shows("Bash(touch *) (from .evener/launch.toml)")
        await tui.press(key)
        await tui.shows("is now trusted")
        await tui.type("go\n")
        await tui.shows(then)
        assert (project / "made").exists() == (key == "p")


async def test_a_deny_flag_follows_into_a_resumed_session(project, stub):
    async with opened(project, stub=stub) as tui:
        await tui.type("hello\n")
        await tui.idle()
        earlier = tui.app.current.conversation.saved_id
    play(stub, shell("touch made"))
    async with opened(project, "--deny", "Bash(touch *)", "--permissions", "allow-all", stub=stub) as tui:
        await tui.type(f"/resume {earlier}\ngo\n")
        await tui.until(lambda: len(stub.requests) == 3)
    assert "Bash(touch *)" in text_in(stub.requests[-1])
    assert not (project / "made").exists()


async def test_the_effort_reaches_a_model_that_takes_one(project, stub):
    stub.pages["/v1/models"] = {"data": [{"id": "stub", "supported_parameters": ["reasoning"]}]}
    async with opened(project, stub=stub, size=(120, 24)) as tui:
        await tui.type("/effort\nhigh\nhello\n")
        await tui.shows("effort high")
        await tui.until(lambda: stub.requests)
    assert stub.requests[0]["reasoning_effort"] == "high"


async def test_a_rules_denial_takes_one_row_with_its_file_and_counts_as_denied(project, stub):
    write(project / ".evener/launch.toml", '[rules]\ndeny = ["Read(.env)"]\n')
    play(stub, shell("true"), shell("cat .env"))
    async with opened(project, "--trust", "--allow", "Bash(true)", stub=stub) as tui:
        await tui.type("go\n")
        await tui.shows("cat .env · denied by Read(.env) (.evener/launch.toml) all done ─ 1 call denied")
