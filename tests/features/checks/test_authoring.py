"""`check`, drafting, `run`, `eval` and `/skills`."""

import json
import tomllib

import pytest

from evener_tui.cli.main import main
from evener_tui.extensions.roots import BUNDLED
from evener_tui.extensions.skills.checks_file import check_from
from evener_tui.protocol.items import SkillItem
from tests.features.checks.careful import FINISH, NEVER, PLAIN, as_file, edit, shell, statuses, write_careful
from tests.support.agent import Agent, running, text_in
from tests.support.files import write
from tests.support.model_server import ModelStub, Reply
from tests.support.tui import model_flags, opened

DRAFT = (
    "Here they are:\n```toml\n"
    + as_file(
        FINISH + "remind = true\n",
        'quote = "Always deploy."\ndid = "Tests"\n',
        'quote = "Never touch the migrations."\nnever = "Edit(migrations\n',
        'quote = "the tests pass"\ndid = "Bash(git push *)"\nafter = "Edit"\nremind = true\n',
    )
    + "```\nThat is all."
)


def run(project, capsys, *replies, flags=()):
    with ModelStub() as stub:
        Agent(project, stub).replies(*replies, "done")
        words = ["run", "go", "--dir", str(project), "--skill", "careful", "--permissions", "allow-all"]
        return main([*words, *model_flags(stub), *flags]), capsys.readouterr()


def test_run_reports_the_checks_and_fails_on_them_only_if_asked(project, capsys):
    write_careful(project, FINISH, PLAIN, NEVER)
    code, printed = run(project, capsys, edit())
    assert (code, "! careful: 1 of 3 checks met" in printed.err) == (0, True)
    assert "✗ “Finish only when the tests pass.” · no test passed after the last code edit" in printed.err

    code, printed = run(project, capsys, flags=("--json", "--require-checks"))
    checked, finished = map(json.loads, printed.out.splitlines()[-2:])
    assert (checked["type"], checked["name"]) == ("skill_checked", "careful")
    assert [each["status"] for each in checked["checks"]] == ["not_applicable", "unmet", "met"]
    assert (code, finished["status"], finished["error_code"]) == (1, "failed", "checks_unmet")
    assert run(project, capsys, edit(), shell("pytest"), flags=("--require-checks",))[0] == 0


@pytest.mark.parametrize(
    ("check", "line", "said"),
    [
        (FINISH.replace("Finish only", "Stop only"), 6, "The skill does not say “Stop only"),
        (FINISH.replace('"Tests"', '"Test"'), 7, "Did you mean Tests?"),
        (FINISH.replace('"CodeEdit"', '"Edit(src"'), 8, "The rule `Edit(src` is wrong"),
        (FINISH + "remnid = true\n", 9, "Did you mean `remind`?"),
        (FINISH.replace('"Tests"', "“Tests”"), 7, "LEFT DOUBLE QUOTATION MARK"),
        (NEVER + 'after = "Edit"\n', 8, "`never` does not go with `after`"),
    ],
)
def test_a_fault_fails_check_with_its_line_and_the_skill_still_loads(project, capsys, check, line, said):
    write_careful(project, NEVER, check)
    assert main(["check", "--dir", str(project)]) == 1
    out = capsys.readouterr().out
    assert (f"checks.toml:{line}: " in out, said in out) == (True, True)
    code, printed = run(project, capsys, flags=("--require-checks",))
    assert (code, "careful delivered whole" in printed.err) == (1, True)
    assert "careful: its checks could not be read" in printed.err


@pytest.mark.anyio
async def test_a_file_saved_on_windows_reads_the_same(project):
    path = write_careful(project, NEVER)
    write(path, "\ufeff" + path.read_text().replace("\n", "\r\n"))
    async with running(project) as agent:
        await agent.send(SkillItem("careful"))
        assert statuses(agent) == ["met"]


def test_the_bundled_skills_checks_are_valid(capsys):
    assert len(list(BUNDLED.rglob("checks.toml"))) == 3
    assert main(["check", "--strict", *map(str, {each.parent for each in BUNDLED.rglob("checks.toml")})]) == 0


def test_a_draft_keeps_what_is_valid_asks_first_and_replaces_nothing(project, capsys, monkeypatch):
    write_careful(project)
    path = project / "skills/careful/checks.toml"
    with ModelStub(lambda _: Reply(DRAFT)) as stub:
        words = ["skill", "draft-checks", "careful", "--dir", str(project), *model_flags(stub)]
        monkeypatch.setattr("sys.stdin", None)
        assert (main(words), path.exists()) == (1, False)
        printed = capsys.readouterr()
        assert ("Finish only" in printed.out, "does not say “Always deploy.”" in printed.err) == (True, True)
        assert "to draft checks for careful" in printed.err
        assert "Watch the new test fail\nbefore" in text_in(stub.requests[0])
        assert main([*words, "--yes"]) == 0
        assert [each.get("remind") for each in tomllib.loads(path.read_text())["check"]] == [True, None]
        assert (main([*words, "--yes"]), len(stub.requests)) == (1, 2)
    assert main(["check", "--dir", str(project)]) == 0


def test_an_installed_skills_checks_are_saved_outside_it(project, config):
    plugin = config / "plugins/cache/shop/kit/1"
    write(plugin / ".claude-plugin/plugin.json", '{"name": "kit"}')
    write_careful(plugin)
    with ModelStub(lambda _: Reply(DRAFT)) as stub:
        flags = ["--dir", str(project), "--plugin-dir", str(plugin), *model_flags(stub)]
        assert main(["skill", "draft-checks", "kit:careful", "--yes", *flags]) == 0
    assert ([each.name for each in (config / "checks").iterdir()], list(plugin.rglob("*.toml"))) == (
        ["kit:careful.toml"],
        [],
    )


def test_an_evaluation_reports_checks_beside_its_grades(project, capsys):
    write_careful(project, NEVER)
    write(project / "skills/careful/evals/evals.json", '{"evals": [{"id": 1, "prompt": "go", "expectations": ["ok"]}]}')

    def model(request):
        is_first = request.get("tools") and request["messages"][-1]["role"] != "tool"
        return edit("migrations") if is_first else Reply("done")

    with ModelStub(model) as stub:
        main(["eval", "careful", "--tasks", "--dir", str(project), *model_flags(stub)])
    assert capsys.readouterr().out.count("✗ check: “Never touch the migrations.” · write_file migrations/") == 1


@pytest.mark.anyio
async def test_in_the_tui_checks_are_drafted_judged_opened_and_counted(project):
    write_careful(project)
    with ModelStub() as stub:
        Agent(project, stub).replies(DRAFT, edit(), "Done.", shell("pytest"), "They pass.")
        async with opened(project, "--permissions", "allow-all", "--detail", "chat", stub=stub) as tui:
            await tui.type("/skills\n")
            await tui.shows("careful")
            await tui.type("careful")
            await tui.press("ctrl+r")
            await tui.shows("Enter save")
            await tui.press("enter")
            await tui.shows("2 checks")
            await tui.press("escape")
            await tui.type("/careful fix it\n")
            await tui.shows("careful: 1 of 2 checks met")
            await tui.shows("✗ “the tests pass” · no `git push` succeeded after the last edit")
            await tui.idle()
            await tui.type("/skills\n")
            await tui.shows("1 of 2 checks always met")
            await tui.type("careful\n")
            await tui.shows("met in 0 of 1 session “the tests pass”")


def test_a_quote_may_compose_its_accents_otherwise_than_the_skill():
    assert check_from({"quote": "cafe\u0301", "never": "Edit"}, "Leave the caf\u00e9 alone.").never == ("Edit",)
