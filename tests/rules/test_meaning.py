"""What a rule covers, and what it leaves alone."""

import json

import pytest

from evener_tui.cli.main import main
from evener_tui.problem import Problem
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.rules.effects import Writes
from evener_tui.rules.language.rule import parse_rule
from evener_tui.rules.rule_lists import RuleList
from evener_tui.rules.saved_rules import change_saved_rules
from tests.extensions.authoring import commit, git
from tests.features.mcp.servers import Plain, configure, settled
from tests.rules.judging import outcome, verdict
from tests.support.agent import calls, running, text_in, tools_in
from tests.support.files import write

pytestmark = pytest.mark.anyio


def each(*commands):
    return pytest.mark.parametrize("command", commands)


def claude_rules(folder, **by_action):
    write(folder / ".claude/settings.json", json.dumps({"permissions": by_action}))


async def test_a_denied_folder_is_closed_at_any_depth(project):
    write(project / "apps/api/secrets/board.txt", "closed words")
    claude_rules(project, deny=["Read(secrets/**)"])
    async with running(project) as agent:
        agent.replies(calls("read_file", file_path="apps/api/secrets/board.txt"))
        await agent.send("go")
    assert "Denied by the deny rule Read(secrets/**)" in text_in(agent.request)


@pytest.mark.parametrize(
    ("action", "text", "options", "nested"),
    [
        ("ask", "Edit(src/**)", {}, True),
        ("allow", "Edit(src/**)", {}, False),
        ("ask", "Edit(src/**)", {"is_condition": True}, False),
        ("deny", "Edit(/src/**)", {}, False),
        ("deny", "Edit(./src/**)", {}, False),
        ("deny", "Edit(src/lib/**)", {}, False),
    ],
)
def test_only_a_lone_folder_in_a_deny_or_ask_rule_is_at_any_depth(project, action, text, options, nested):
    rules = RuleList((parse_rule(action, text, "launch.toml", **options),), project, project)
    covered = [bool(rules.restricting(Writes(project / name, name))) for name in ("src/lib/a", "vendor/src/lib/a")]
    assert covered == [True, nested]


@pytest.mark.parametrize("rule", ["Read(secrets/**)", "Read(secrets)"])
def test_a_rule_for_any_depth_follows_the_link_that_it_names(project, rule):
    write(project / "vault/key", "")
    (project / "secrets").symlink_to("vault")
    assert outcome(project, "cat vault/key", "allow-all", deny=[rule]) == "refused"


async def test_denying_a_star_takes_every_tool_away(project, tmp_path):
    claude_rules(project, deny=["*"])
    configure(plain=Plain(tmp_path).entry())
    async with running(project) as agent:
        await settled(agent)
        agent.replies(calls("shell", command="touch x"))
        await agent.send("go")
    assert not tools_in(agent.request)
    assert "Denied by the deny rule *" in text_in(agent.request)
    assert not (project / "x").exists()


def test_a_wildcard_in_a_tools_name_restricts_but_never_allows(project):
    assert [outcome(project, "ls", "allow-all", deny=[rule]) for rule in ("B*", "Web*")] == ["refused", "runs"]
    assert outcome(project, "ls", "allow-all", ask=["*"]) == "asks"
    with pytest.raises(Problem, match="name each tool"):
        parse_rule("allow", "*", "launch.toml")


@pytest.mark.parametrize(("rule", "asks"), [("mcp__*", True), ("mcp__p*__echo", True), ("mcp__plain__*", False)])
async def test_claude_codes_allow_rule_must_name_a_server(project, home, tmp_path, rule, asks):
    claude_rules(home, allow=[rule])
    configure(plain=Plain(tmp_path).entry())
    assert main(["import", "--yes", "--dir", str(project)]) == 0
    async with running(project, permissions="ask") as agent:
        await settled(agent)
        agent.replies(calls("mcp__plain__echo", text="hello"))
        await agent.send("go")
        assert bool(agent.status.question) == asks


@each(
    *("npm run build", "npm run test:build", "make build", "cargo build", "docker compose build", "python -m build"),
    *("vite --mode=build", "git checkout build", "git commit -m \"Ignore 'build/out.txt'\"", "echo build && make"),
)
def test_a_word_that_only_looks_like_a_denied_path_is_none(project, command):
    write(project / "build/out.txt", "")
    assert outcome(project, command, "allow-all", deny=["Read(build/**)"]) == "runs"


@each(
    *(
        "cat build/out.txt",
        "ls build",
        "tar cf a.tar build",
        "sudo cp -r build a",
        "cd build",
        "node build/",
        "git add build",
    ),
    *("tool token", "tool --from=token", "make -ftoken"),
)
def test_a_denied_path_is_still_refused(project, command):
    write(project / "build/out.txt", "")
    write(project / "token", "")
    assert outcome(project, command, "allow-all", deny=["Read(build/**)", "Read(token)"]) == "refused"


@each("git diff --output=../x", "git diff --no-index /dev/null ~/.aws/credentials")
async def test_the_rule_kept_for_git_diff_allows_no_other_work(project, home, command):
    write(home / ".aws/credentials", "closed words")
    write(project / "a", "")
    commit(project)
    async with running(project, permissions="ask") as agent:
        agent.replies(*(calls("shell", command=each) for each in ("git diff", "git diff --full-index HEAD", command)))
        await agent.send("go")
        await agent.answer(ApprovalAnswer("session", rules=agent.status.question.approval.rules, always=True))
        assert agent.status.question.approval.body == command
    assert not (project.parent / "x").exists()


@pytest.mark.parametrize(
    ("rule", "usual", "other"),
    [
        ("git log *", "git log origin/main..HEAD --source", "git log -p --output x"),
        ("git diff *", "git diff -- ./a", "git diff /dev/null ../outside"),
        ("git blame *", "git blame -C a", "git blame --contents ../outside a"),
        ("git commit *", "git commit -m '/tmp is full'", "git commit -F ../outside"),
        ("pytest *", "pytest -k /api/users", "pytest --basetemp=../outside"),
        ("black *", "black .", "black ~"),
        ("go test *", "go test ./... -run X", "go test -exec ./a"),
        ("cargo test *", "cargo test parser", "cargo test --config build.rustc=a"),
        ("make test *", "make test -j 4 lint", "make test deploy"),
        ("make test *", "make test", "make test SHELL=./a"),
        ("npm run dev *", "npm run dev -- --port 3", "npm run dev --script-shell=./a"),
    ],
)
def test_a_saved_rule_allows_one_kind_of_work(project, rule, usual, other):
    write(project.parent / "outside", "")
    change_saved_rules(project, add=[f"Bash({rule})"])
    assert outcome(project, usual) == "runs"
    (approval,) = verdict(project, other).approvals
    assert "more than its usual work" in approval.reason
    assert "*" not in "".join(approval.rules)
    change_saved_rules(project, add=approval.rules)
    assert outcome(project, other) == "runs"


def test_a_written_rule_means_all_that_it_says_but_a_git_query_stays_one(project):
    assert outcome(project, "make test ARGS=../x", allow=["Bash(make test *)"]) == "runs"
    assert outcome(project, "git diff --output=x", allow=["Bash(git diff:*)"]) == "asks"
    assert outcome(project, "git diff --output=x", allow=["Bash(git diff --output=*)"]) == "runs"


@each("python3 - <<'E'\nprint(1)\nE", "echo 'print(1)' | python3", "psql app <<'E'\nselect 1;\nE")
def test_no_rule_is_offered_for_a_program_that_comes_as_input(project, command):
    assert verdict(project, command).approvals[0].rules == ()


@each("git commit -m \"$(cat <<'MSG'\nRetry $(uploads)\nMSG\n)\"", "git commit -F - <<'MSG'\nRetry $(uploads)\nMSG")
async def test_a_quoted_here_document_is_plain_text(project, command):
    write(project / "a", "")
    git(project, "init")
    git(project, "add", "a")
    async with running(project, permissions="ask", allow=("Bash(git commit:*)",)) as agent:
        agent.replies(calls("shell", command=command))
        await agent.send("go")
    assert git(project, "log", "--format=%s") == "Retry $(uploads)"


@each(
    *(
        "tool <<E\n$X\nE",
        "tool <<'E'\ntext",
        "tool <<'E'",
        "tool <<'E'\n\tE\ntool '\nE\nrm x #'",
        "psql app <<'E'\nx\nE",
    ),
    *("tool $(cat <<'E'\na b\nE\n)", "tool \"$(cat <<'E'\na\nE\nrm x\nE\n)\"", "bash -x <<'E'\nrm x\nE"),
)
def test_any_other_here_document_asks(project, command):
    assert outcome(project, command, allow=["Bash(tool *)", "Bash(bash *)", "Bash(psql app)"]) == "asks"


def test_gits_own_harmless_options_are_looked_through(project, tmp_path):
    for folder in (project, project / "vendor", tmp_path / "other"):
        write(folder / "src/b.txt", "")
        git(folder, "init")
    allow = ["Bash(git add:*)", "Bash(git log:*)"]
    for command in (f"git -C {project} add b.txt", "git -C src add b.txt", "git --no-pager log"):
        assert outcome(project, command, allow=allow) == "runs"
    for command in ("git -C ../other add b.txt", "git -C vendor add b.txt", "git -c core.pager=x log"):
        assert outcome(project, command, allow=allow) == "asks"
    assert verdict(project, f"git -C {project} add b.txt").approvals[0].rules == ("Bash(git add *)",)


def test_a_variable_asks_only_if_it_can_name_code(project):
    for variable in ("RAILS_ENV=test", "CGO_ENABLED=0", "LOG_LEVEL=debug", "APP_LOG_LEVEL=info"):
        assert outcome(project, f"{variable} ./suite unit", allow=["Bash(./suite:*)"]) == "runs"
    for variable in ("BASH_ENV=a", "ENV=a", "LD_PRELOAD=a.so", "CC=a", "RUBYOPT=-ra", "GOFLAGS=-toolexec=a"):
        assert outcome(project, f"{variable} ./suite unit", allow=["Bash(./suite:*)"]) == "asks"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ('for name in a.txt b.txt; do head -1 "$name"; done', "runs"),
        ("for a in x y\ndo\n  for b in 1 2; do echo ${a}$b; done\ndone | sort && ls", "runs"),
        ('for name in a.txt .env; do head -1 "$name"; done', "refused"),
        ("for name in rm; do $name x; done", "refused"),
        ("for name in a ../b; do cat $name; done", "asks"),
        ("for name in a; do touch $name; done", "asks"),
        ("for name in *; do head $name; done", "asks"),
        ("for PATH in a; do ls; done", "asks"),
        ("for a in x; do head $b; done", "asks"),
        ("for a in x; do ls; done; head $a", "asks"),
        ("for a in x; do for a in y; do ls; done; head $a; done", "asks"),
        ("for a in x; do ls; done > out", "asks"),
        ("for a in x; do ls", "asks"),
    ],
)
def test_a_loop_over_plain_words_is_decided_as_its_commands(project, command, expected):
    rules = {"allow": ["Bash(head:*)", "ReadOnlyCommands"], "deny": ["Read(.env)", "Bash(rm *)"]}
    assert outcome(project, command, **rules) == expected
