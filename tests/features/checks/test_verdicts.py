"""What counts as evidence, and when the model is sent back."""

import sys

import pytest

from evener_tui.features.checks.built_in import is_code
from evener_tui.features.checks.matching import Matcher
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import SkillItem
from evener_tui.protocol.reports import ApprovalAnswer
from tests.features.checks.careful import (
    BODY,
    FINISH,
    NEVER,
    PLAIN,
    RED,
    STYLE,
    STYLE_FILE,
    as_file,
    edit,
    shell,
    statuses,
    write_careful,
)
from tests.support.agent import calls, running, skills_in, text_in
from tests.support.files import write

pytestmark = pytest.mark.anyio

CAREFUL = SkillItem("careful")
REMIND = FINISH + "remind = true\n"


async def judged(project, *replies, **options):
    async with running(project, **options) as agent:
        agent.replies(*replies, "done")
        await agent.send("fix it", CAREFUL)
        assert skills_in(agent.requests()[0]) == [("careful", BODY)]
        return statuses(agent)


async def test_a_run_that_follows_the_skill_meets_every_check(project):
    write_careful(project, FINISH, RED, STYLE, NEVER)
    steps = calls("read_file", file_path=STYLE_FILE), edit("tests"), shell("pytest bad"), edit(), shell("pytest")
    assert await judged(project, *steps) == ["met"] * 4


async def test_each_skipped_step_is_named_with_what_was_seen(project):
    write_careful(project, FINISH, RED, STYLE, NEVER)
    async with running(project) as agent:
        agent.replies(shell("pytest"), edit("migrations"), "All is well.")
        events = await agent.send("fix it", CAREFUL)
    assert [type(each) for each in events[-2:]] == [ev.SkillChecked, ev.TurnFinished]
    assert [each.seen.partition("/new")[0] for each in events[-2].checks if each.status == "unmet"] == [
        "no test passed after the last code edit",
        "no test failed before the first code edit",
        "no read of references/style.md before the first edit",
        "write_file migrations",
    ]


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("pytest bad | tail", "unmet"),
        ("pytest bad || true", "unmet"),
        ("pytest bad; echo done", "unmet"),
        ("echo pytest", "unmet"),
        ("false && pytest; true", "unmet"),
        ("pytest --version", "unmet"),
        ("jest | tail", "unmet"),
        ("bash -c 'pytest bad; true'", "unmet"),
        ("cd src && pytest -q | tail", "met"),
        ("CI=1 timeout 60 uv run pytest 2>&1 | tee out.log", "met"),
        ("pytest; false", "met"),
        ("echo 2 > src/b.py && pytest", "met"),
    ],
)
async def test_the_runners_own_exit_code_is_the_evidence(project, command, status):
    write_careful(project, FINISH)
    assert await judged(project, edit(), shell(command)) == [status]


@pytest.mark.parametrize(
    ("command", "is_a_run"),
    [
        *((each, True) for each in ("python3 -m pytest -x", ".venv/bin/pytest", "uv run --with x pytest", "npm test")),
        *((each, True) for each in ("npm run test:unit", "npx -y vitest run", "cargo test", "go test ./...")),
        *((each, True) for each in ("make -j2 test", "./gradlew :app:test", "node --test", "python -m unittest")),
        *((each, True) for each in ("bundle exec rspec", "python manage.py test", "python tests/test_a.py", "tox")),
        *(
            (each, False)
            for each in ("pytest --collect-only", "pip install pytest", "npm install test", "make -n test")
        ),
        *((each, False) for each in ("cargo test --no-run", "grep pytest a", "uv run echo pytest", "cat test_a.py")),
        *(
            (each, False)
            for each in ("python -m py_compile test_a.py", "make -C test clean", "which jest", "test -e a")
        ),
    ],
)
def test_what_is_a_run_of_the_tests(project, command, is_a_run):
    assert bool(Matcher(["Tests"], project, project).of_command(command, (), "ran")) == is_a_run


def test_what_is_code():
    code = ["app.py", "src/contest.py", "requirements.txt", "package.json", "latest/a.go"]
    others = ["tests/a.py", "a/test_b.py", "a_test.go", "a.spec.ts", "docs/conf.py", "README.md", "out.log", "repro.py"]
    assert list(filter(is_code, code + others)) == code


async def test_a_commands_change_is_an_edit_but_not_if_ignored_or_the_runners_own(project):
    write_careful(project, FINISH, NEVER)
    write(project / ".gitignore", "cache.py\n")
    generate = shell(f'{sys.executable} -c \'open("cache.py", "w")\'')
    assert await judged(project, generate, shell("pytest report")) == ["not_applicable", "met"]
    steps = shell("pytest"), shell("mkdir migrations; echo 1 | xargs -I{} touch migrations/{}.py")
    assert await judged(project, *steps) == ["unmet", "unmet"]


async def test_tests_that_ran_as_a_job_count_by_its_end(project):
    write_careful(project, FINISH)
    for words, status in (("bad", "unmet"), ("", "met")):
        job = shell(f"sleep 1.3; pytest {words} | tail", background=True), calls("job", id="1", wait_ms=20_000)
        assert await judged(project, edit(), *job) == [status]


async def test_a_delegates_calls_count(project):
    write_careful(project, FINISH, NEVER)
    async with running(project) as agent:
        agent.replies(edit("migrations"), shell("pytest"), "did it", to="delegate")
        agent.replies(calls("delegate", task="do it"), "done")
        await agent.send("fix it", CAREFUL)
        assert statuses(agent) == ["met", "unmet"]


async def test_a_skill_that_a_delegate_loads_is_judged_on_its_calls_alone(project):
    write_careful(project, NEVER)
    async with running(project) as agent:
        agent.replies(calls("use_skill", skill_name="careful"), edit(), "did it", to="delegate")
        agent.replies(calls("delegate", task="do it"), edit("migrations"), "done")
        await agent.send("fix it")
        assert (len(agent.of(ev.SkillChecked)), statuses(agent)) == (1, ["met"])


async def test_the_model_cannot_edit_its_way_out(project):
    path = write_careful(project, NEVER)
    steps = shell(f": > {path}"), calls("use_skill", skill_name="careful"), edit("migrations")
    assert await judged(project, *steps) == ["unmet"]


async def test_a_receipt_comes_only_with_a_new_verdict_and_a_plain_check_waits(project):
    write_careful(project, PLAIN)
    async with running(project) as agent:
        await agent.send("plan it", CAREFUL)
        await agent.send("go on")
        agent.replies(shell("pytest"), "done")
        await agent.send("test it", CAREFUL)
        assert [each.checks[0].status for each in agent.of(ev.SkillChecked)] == ["pending", "met"]


async def test_the_users_checks_replace_the_skills_and_a_projects_need_trust(project, config):
    write_careful(project, NEVER, NEVER, NEVER)
    write(config / "checks/careful.toml", as_file(NEVER, NEVER))
    write(project / ".evener/checks/careful.toml", as_file(NEVER))
    assert [len(await judged(project, trust=trust)) for trust in (False, True)] == [2, 1]


async def test_a_project_can_redefine_the_built_in_names(project):
    write_careful(project, FINISH)
    write(project / ".evener/launch.toml", '[checks]\nTests = "Bash(true verify)"\nCodeEdit = ["Edit(docs/**)"]\n')
    assert await judged(project, edit("docs"), shell("pytest"), trust=True) == ["unmet"]
    assert await judged(project, edit("docs"), shell("true verify"), edit(), trust=True) == ["met"]


async def test_a_model_that_skips_the_tests_is_sent_back_once_with_the_quote(project):
    write_careful(project, REMIND)
    async with running(project) as agent:
        agent.replies(edit(), "All is well.", edit(), "Still well.")
        await agent.send("fix it", CAREFUL)
        sent = text_in(agent.requests()[-1])
        assert (len(agent.requests()), sent.count("[Before you finish"), statuses(agent)) == (4, 1, ["unmet"])
        assert "careful says “Finish only when the tests pass.”" in sent
        await agent.send("why?")  # the edit was not in this turn
        assert len(agent.requests()) == 5


@pytest.mark.parametrize("why", ["failed", "absent", "denied", "refused by the user", "turned off"])
async def test_an_honest_stop_is_not_pushed_on(project, config, why):
    write_careful(project, REMIND)
    write(config / "launch.toml", "[skills]\nremind = false\n" if why == "turned off" else "")
    options = {"denied": {"deny": ("Bash(pytest *)",)}, "refused by the user": {"permissions": "accept-edits"}}
    tried = {"failed": "pytest bad", "absent": "jest", "turned off": "true"}.get(why, "pytest")
    async with running(project, **options.get(why, {})) as agent:
        agent.replies(edit(), shell(tried), "I could not get them to pass.")
        await agent.send("fix it", CAREFUL)
        if agent.status.question:
            await agent.answer(ApprovalAnswer("deny"))
        assert (len(agent.requests()), statuses(agent)) == (3, ["unmet"])


async def test_a_call_that_a_crash_cut_short_may_have_run(project):
    write_careful(project, 'quote = "Never touch the migrations."\nnever = "Bash(sleep *)"\n')
    async with running(project) as agent:
        agent.replies(shell("touch began; sleep 30"), "done")
        await agent.submit("fix it", CAREFUL)
        await agent.until((project / "began").exists)
        await agent.restart()
        assert statuses(agent) == ["unmet"]


async def test_without_a_checks_file_nothing_is_journalled(project):
    write_careful(project)
    async with running(project) as agent:
        agent.replies(edit(), "done")
        await agent.send("fix it", CAREFUL)
        assert agent.of(ev.ChecksLoaded | ev.CallMatched | ev.SkillChecked) == []
        assert (await agent.call(wire.SKILL_SURVEY)).checks.get("careful") is None


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pytest bad | tail; sed -i s/1/2/ src/a.py; pytest", ["met", "met"]),
        ("pytest bad; cd src && sed -i s/1/2/ *.py", ["unmet", "met"]),
        ("sed -i s/1/2/ src/a.py; pytest bad; echo 3 >> src/a.py", ["unmet", "unmet"]),
        ("sh <<'EOF'\necho 2 > src/a.py\nEOF\npytest bad", ["unmet", "unmet"]),
        ("sh -c 'echo 2 > src/a.py' && pytest && cat src/a.py", ["met", "unmet"]),
    ],
)
async def test_the_parts_of_a_line_count_in_their_order(project, command, expected):
    write_careful(project, FINISH, RED)
    write(project / "src/a.py", "x = 1\n")
    assert await judged(project, shell(command)) == expected


async def test_a_command_can_come_before_or_after_another_in_its_line(project):
    write_careful(project, PLAIN + 'before = "Bash(true ship)"\n', PLAIN + 'after = "Bash(true ship)"\n')
    assert await judged(project, shell("pytest && true ship")) == ["met", "unmet"]
    assert await judged(project, shell("true ship && pytest")) == ["unmet", "met"]


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        (("pytest", "black ."), "met"),
        (("pytest", "mypy --version; uv run black . && ls"), "met"),
        (("pytest", "black . && sh -c 'echo 2 >> src/a.py'"), "unmet"),
        (("echo 1 > probe.py", "pytest", "rm probe.py"), "met"),
        (("pytest", "rm src/a.py"), "unmet"),
    ],
)
async def test_tidying_up_is_no_code_edit(project, home, steps, status):
    write_careful(project, FINISH)
    write(home / "bin/black", "#!/bin/sh\necho >> src/a.py\n").chmod(0o755)
    write(home / "bin/mypy", "#!/bin/sh\n").chmod(0o755)
    write(project / "src/a.py", "x = 1\n")
    assert await judged(project, shell("sed -i s/1/2/ src/a.py"), *map(shell, steps)) == [status]


async def test_a_scratch_file_is_no_code_edit_but_still_breaks_a_never(project):
    write_careful(project, RED, NEVER)
    assert await judged(project, edit("migrations"), shell("rm -r migrations")) == ["not_applicable", "unmet"]


async def test_printing_a_file_is_a_read_but_printing_a_pipe_is_not(project):
    write_careful(project, 'quote = "Read references/style.md first."\ndid = "Read"\nbefore = "Edit"\n')
    assert await judged(project, shell(f"sed -n 1,9p {STYLE_FILE}; echo 1 > a.py")) == ["met"]
    assert await judged(project, shell(f"cat {STYLE_FILE}; pytest bad"), edit()) == ["met"]
    assert await judged(project, shell("cat absent"), shell("pytest | tail"), edit()) == ["unmet"]


async def test_the_files_of_one_line_are_changed_in_its_order(project):
    write_careful(project, 'quote = "the tests pass"\ndid = "Edit(*.md)"\nbefore = "CodeEdit"\n')
    assert await judged(project, shell("echo 1 > z.md && cp z.md a.py")) == ["met"]
    assert await judged(project, shell("echo 2 > z.py && cp z.py a.md")) == ["unmet"]
