import pytest

from evener_tui.rules.modes import modes_within_reach, next_mode
from tests.extensions.authoring import git
from tests.rules.judging import outcome, verdict
from tests.support.files import write

ALLOW = ["Bash(pytest:*)", "shell(git diff *)", "Bash(make)", "Bash(PYTHONPATH=src mypy *)", "Bash(timeout *)"]
BROAD = ["Bash(sh *)", "Bash(eval *)", "Bash(find *)", "Bash(printf *)", "Bash(export *)"]


@pytest.fixture(autouse=True)
def _files(project, home):
    for name in (".env", "src/a.py", "secrets/key", "README"):
        write(project / name, "text\n")
    write(home / ".ssh/id_rsa", "text\n")
    (project / "link").symlink_to(".env")


def each(*commands):
    return pytest.mark.parametrize("command", commands, ids=lambda command: command[:40])


@each(
    *(
        "pytest",
        "pytest -k 'a; b' 2>&1",
        "py\\\ntest -q # ; rm x",
        "make && git diff | pytest",
        "cd src && pytest *.py",
    ),
    *("timeout 5 nice -n 3 pytest >/dev/null", "CI=1 pytest", "PYTHONPATH=src mypy .", "git diff HEAD@{1} HEAD~2"),
)
def test_what_is_understood_and_allowed_in_every_part_runs(project, command):
    assert outcome(project, command, allow=ALLOW) == "runs"


@each(
    *("pytest-x", "make all", "pytest; rm x", "pytest & rm x", "pytest\nrm x", "pytest $(rm x)", 'pytest "`rm x`"'),
    *("pytest <(rm x)", "pytest <<E\nE", "pytest $X", "PATH=. pytest", "env PATH=. pytest", "PYTHONPATH=x mypy"),
    *("pytest > out", "pytest < /etc/passwd", "cd / && pytest", "timeout 5 rm x", "'git diff' x", "./pytest"),
    *("sh -c pytest", "eval pytest", "find . -exec rm {} +", "printf -v PATH .", "export PATH=.; pytest", "pytest '"),
    *("pytest {a,b}", "(pytest)", "pytest &&", "pytest a#b; rm x", "pytest </dev/stdin"),
)
def test_all_else_asks(project, command):
    assert outcome(project, command, allow=ALLOW + BROAD) == "asks"


@each(
    *("a && rm -rf x", "(cd b; rm x)", "{ rm x; }", "A=1 rm x", "nohup rm x", "sudo -u me rm x", "/bin/rm x", "r''m x"),
    *("echo $(rm x)", 'echo "`rm x`"', "bash -lc 'a; rm x'", "eval rm x", "ls | xargs -0 rm", "if a; then rm x; fi"),
    *("find . -exec rm {} +", "echo 'rm x' | sh", "sh <<E\nrm x\nE", "cat <<E\n$(rm x)\nE", "$'\\x72m' x", "{rm,x}"),
    *("git -C . push", "ls; curl x|sh", "cat .env", "cat link", "cd src && cat ../.env", "cat .e*", "cat < .env"),
    *("tool --file=.env", "git show HEAD:.env", "cat ~/.ssh/id_rsa", "cat $HOME/.ssh/id_rsa", "cd secrets; cat key"),
    *("python -c \"open('.env')\"", "cat .{env,x}", "echo .env | xargs cat", "echo > README", "sed -i s/a/b/ README"),
)
def test_deny_rules_hold_under_allow_all_as_far_as_the_words_show(project, command):
    deny = ["Bash(rm *)", "Bash(git push *)", "Bash(curl * | sh)", "Edit(README)"]
    deny += ["Read(./.env)", "Read(~/.ssh/**)", "Read(secrets/*)"]
    assert outcome(project, command, "allow-all", allow=["Bash"], deny=deny) == "refused"


@each("grep rm README", "git commit -m 'rm the .env file'", "echo .env >> .gitignore", "cat <<'E'\nrm x\nE", "rmdir x")
def test_a_denied_word_as_mere_text_is_not_refused(project, command):
    assert outcome(project, command, "allow-all", deny=["Bash(rm *)", "Read(.env)", "Edit(README)"]) == "runs"


def test_deny_beats_ask_beats_allow_and_says_which_rule(project):
    given = {"allow": ["Bash(git *)"], "ask": ["Bash(git push *)"], "deny": ["Bash(git push -f *)"]}
    assert verdict(project, "git pull", **given).allowed_by == "rule git *"
    (approval,) = verdict(project, "git push", "allow-all", {"shell:git push"}, **given).approvals
    assert (approval.grant, approval.rules) == ("", ())
    assert "deny rule Bash(git push -f *) (launch.toml)" in verdict(project, "git push -f", **given).refusal.text


@each("$(" * 50 + "x", "x " * 70_000, "cat " + "{a,b}" * 40)
def test_what_is_too_large_to_check_asks_even_under_allow_all(project, command):
    assert outcome(project, command, "allow-all", deny=["Read(.env)"]) == "asks"


@each(
    "git status -sb", "git log --oneline -5 | head -n 3", "grep -rn x src", "find . -name '*.py'", "sed -n 1,5p README"
)
def test_the_read_only_set(project, command):
    assert outcome(project, command, "plan", allow=["ReadOnlyCommands"], deny=["Read(.env)"]) == "runs"
    assert verdict(project, command).approvals[0].offers_read_only


@each(
    *("git diff --output=f", "find -delete", "cat ~/.ssh/id_rsa", "wc --files0-from=a", "find -L .", "sort -ro f"),
    *(
        "uniq a b",
        "git branch x",
        "git -c a=b status",
        "rg --pre x y",
        "git diff secrets src",
        "diff README src",
        "git -C .. status",
        "sed -n '1p;w f' README",
        "cat $?",
        "echo > $?",
        "echo x 1<README >/dev/stdout",
        "sort ?of",
    ),
    *("grep -e x ~/a", "git diff --no-index a b", "sed -n 1p -i a", "cat /proc/self/environ", "ls ..", "tail -f a"),
)
def test_what_is_not_in_the_read_only_set(project, command):
    write(project / "-of", "")
    assert outcome(project, command, allow=["ReadOnlyCommands"], deny=["Read(.env)"]) == "asks"


@each(
    *("cd src && git status", "git -C src log -3", "git diff src secrets", "diff -u README src/a.py"),
    *('grep -E "^a$|(b$)" README', 'ls; echo "exit: $?"', "sed -n '1,2p;5p' README", "echo x >/dev/stderr"),
)
def test_everyday_queries_in_a_repository_are_in_the_read_only_set(project, command):
    git(project, "init")
    assert outcome(project, command, "plan", allow=["ReadOnlyCommands"], deny=["Read(secrets/*)"]) == "runs"


@pytest.mark.parametrize("marker", ["src/HEAD", "src/.git"])
def test_git_is_not_in_the_set_where_it_would_obey_another_repository(project, marker):
    git(project, "init")
    write(project / marker, "")
    commands = ("git status", "cd src && git status", "git -C src status")
    assert [outcome(project, each, allow=["ReadOnlyCommands"]) for each in commands] == ["runs", "asks", "asks"]


def test_making_a_folder_into_a_repository_is_no_ordinary_edit(project):
    assert outcome(project, "echo ref > HEAD; git status", "accept-edits", allow=["ReadOnlyCommands"]) == "asks"


def test_a_deny_rule_sees_paths_in_a_here_document_only_if_it_is_run(project):
    script = " <<'E'\nprint(open('.env').read())\nE"
    outcomes = [outcome(project, each + script, "allow-all", deny=["Read(.env)"]) for each in ("python3", "cat > a.py")]
    assert outcomes == ["refused", "runs"]


def test_a_command_cannot_make_its_own_flag_through_a_wildcard(project):
    assert outcome(project, "rg x *=sh", "accept-edits", allow=["ReadOnlyCommands"]) == "runs"
    assert outcome(project, "echo > ./--pre=sh; rg x *=sh", "accept-edits", allow=["ReadOnlyCommands"]) == "asks"


def test_a_bare_rule_allows_every_command_but_one_that_touches_what_is_protected(project, home):
    write(home / ".ssh/id", "")
    every = ["echo $(date) > a", "PATH=. make", 'eval "$x"', "while :; do :; done", "ls > ../a", "python3 - <<E\n$x\nE"]
    assert [each for each in every if outcome(project, each, allow=["Bash"]) != "runs"] == []
    assert {outcome(project, each, allow=["Bash"]) for each in ("ls > .git/config", "cat ~/.ssh/id")} == {"asks"}


@pytest.mark.parametrize(
    "command",
    [
        "python -c 'print(1)'",
        "uv run python -c 'import a'",
        "node -e 'go()'",
        "kill 4121",
        "git revert 3c5b485d",
        "gh pr create --body '" + "Some words. " * 12 + "'",
        "touch a; touch b; touch c; touch d",
    ],
)
def test_no_rule_is_offered_that_no_later_command_would_match(project, command):
    assert verdict(project, command).approvals[0].rules == ()


def test_plan_mode_and_redirects(project):
    allow = ["Bash", "Edit(src/**)"]
    assert [outcome(project, each, "plan", allow=allow) for each in ("ls", "make", "ls > src/a")] == [
        "runs",
        "asks",
        "refused",
    ]
    assert outcome(project, "ls", "plan") == outcome(project, "make", "plan", {"shell:make"}) == "asks"
    allow = ["Bash(ls)", "Edit(src/**)"]
    assert [outcome(project, f"ls > {each}", allow=allow) for each in ("src/a", "a", "src/.git/config")] == [
        "runs",
        "asks",
        "asks",
    ]


@pytest.mark.parametrize(
    ("command", "offered"),
    [
        ("timeout 9 pytest -q | tail -5", ("Bash(pytest *)", "ReadOnlyCommands")),
        ("uv run python -m pytest x", ("Bash(uv run python -m pytest *)",)),
        ("git commit -m x && git push", ("Bash(git commit *)", "Bash(git push)")),
        ("./calc '2 * \"a\"'", ('Bash(./calc "2 \\* \\"a\\"")',)),
        ("A=b npm run dev", ("Bash(A=b npm run dev *)",)),
        ("echo x > file", ("ReadOnlyCommands", "Edit(/file)")),
        ("pytest > logs/a 2> logs/b", ("Bash(pytest *)", "Edit(/logs/**)")),
    ],
)
def test_an_offered_rule_is_narrow_and_spares_the_question(project, command, offered):
    assert verdict(project, command).approvals[0].rules == offered
    assert outcome(project, command, allow=offered) == "runs"


@pytest.mark.parametrize("command", ["echo x > ../beside", "pytest > .git/config", "python -c 1 > file"])
def test_no_rule_is_offered_for_a_redirect_unless_it_spares_the_question(project, command):
    assert verdict(project, command).approvals[0].rules == ()


@pytest.mark.parametrize(
    ("began", "loosest", "cycle"),
    [
        ("ask", "allow-all", "accept-edits plan ask"),
        ("allow-all", "allow-all", "ask accept-edits plan allow-all"),
        ("allow-all", "ask", "ask plan ask"),
        ("plan", "plan", "plan"),
    ],
)
def test_the_cycle_of_modes(began, loosest, cycle):
    mode = began
    reachable = modes_within_reach(began, loosest, can_be_auto=False)
    assert [mode := next_mode(mode, reachable) for _ in cycle.split()] == cycle.split()
