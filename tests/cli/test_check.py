import pytest

from evener_tui.cli.main import main
from evener_tui.extensions.roots import BUNDLED
from tests.extensions.authoring import runner, write_marketplace, write_plugin
from tests.support.files import write, write_skill


@pytest.fixture
def check(capsys, monkeypatch, project):
    monkeypatch.chdir(project)
    return lambda *arguments: runner(capsys)("check", *arguments)


def found(ran):
    """But for the vague descriptions that most skills in these tests have."""
    listed = (each for each in ran.json["diagnostics"] if each["category"] != "vague_description")
    return [(each["category"], each.get("line"), each["advisory"]) for each in listed]


def test_a_finding_has_its_place_and_fix_and_sets_the_exit_code(check, project):
    write_skill(project / "skills", "tidy", extra="user-invocable: yes\n")
    ran = check()
    assert ran.code == 1
    assert ran.out.startswith("skills/tidy/SKILL.md:4: invalid_control: ")
    assert "fix: Write true or false" in ran.out
    write_skill(project / "skills", "tidy", extra="context: fork\n")
    assert (check().code, check("--strict").code) == (0, 1)


LINKS = "[a](here.md#top) [b](my%20file.md) [c](https://example.invalid/x) `[d](no.md)` [e](#x)\n```\n[f](no.md)\n```\n"


@pytest.mark.parametrize(
    ("name", "written", "findings"),
    [
        ("tidy", {"body": LINKS + "Prefer `vec!` over `push`, $1 and $ARGUMENTS"}, []),
        ("tidy", {"body": "\n![a](img/no.png)\n[b]: no.md\n"}, [("broken_link", 6, False), ("broken_link", 7, False)]),
        ("tidy", {"body": "Status: !`git status`"}, [("shell_span_inert", 5, False)]),
        ("tidy", {"description": "Triage ticket #12 first"}, [("description_comment", 3, False)]),
        ("tidy", {"description": '"Triage ticket #12 first"'}, []),
        ("tidy", {"extra": "disable_model_invocation: true\n"}, [("misspelled_control", 4, False)]),
        ("status", {}, [("builtin_name", 2, False)]),
        ("Tidy_Up", {}, [("nonstandard", 2, True)]),
        ("tidy", {"description": "x" * 1025}, [("nonstandard", 3, True)]),
        ("tidy", {"extra": "version: 2\n", "body": "x\n" * 501}, [("nonstandard", 4, True), ("nonstandard", 6, True)]),
    ],
)
def test_lints_of_a_skill(check, project, name, written, findings):
    path = write_skill(project / "anywhere", name, **written)
    for file in ("here.md", "my file.md"):
        write(path.parent / file, "")
    for target in (path, path.parent, "anywhere", "."):
        assert found(check("--json", target)) == findings


@pytest.mark.parametrize(
    ("path", "body", "findings"),
    [
        (".evener/commands/a.md", "x\n```\nawk -F: '{\n print $1 }'\n```", [("awk_placeholder", 4, False)]),
        (".evener/commands/a.md", "`awk '{print \\$1}' $1`", []),
        (".evener/commands/a.md", "!`date`", [("shell_span_inert", 1, False)]),
        (".evener/commands/help.md", "x", [("builtin_name", 1, False)]),
        (".evener/agents/a.md", "x", [("invalid_metadata", 1, False)]),
        (".evener/launch.toml", "skill_dirs = []", [("unknown_key", None, True)]),
        (".evener/launch.toml", "model = 3", [("invalid_settings", None, False)]),
        (".arcturn/skills/a/SKILL.md", "x" * 8001, [("missing_description", 1, True), ("template_cut", 1, True)]),
        ("pkg/commands/a.md", "!`awk '{print $1}' f`", []),
        ("pkg/commands/a.md", "!`git log $ARGUMENTS`", [("shell_span_arguments", 1, False)]),
        ("pkg/commands/help.md", "x", [("builtin_name", 1, True)]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_gets_the_same_verdict_however_it_is_reached(check, project, path, body, findings):
    write_plugin(project / "pkg")
    write(project / path, body)
    for arguments in ([path], [(project / path).parent], ["."], ["--plugin-dir", "pkg"]):
        assert found(check("--json", *arguments)) == findings


def test_a_marketplace_is_checked_with_its_local_plugins(check, project):
    write_marketplace(project, {"name": "pkg", "source": "./pkg"}, {"name": "gone", "source": "./gone"})
    write_skill(project / "pkg/skills", "tidy")
    ran = check("--json", ".claude-plugin/marketplace.json")
    assert found(ran) == [("invalid_marketplace", None, False)]
    assert [skill["name"] for skill in ran.json["skills"]] == ["pkg:tidy"]


def test_each_skill_has_its_costs(check, project):
    write_skill(project / "skills", "large", "word " * 7000)
    write_skill(project / "skills", "manual", extra="disable-model-invocation: true\n")
    large, manual = check("--json").json["skills"]
    assert 0 == manual["catalogTokens"] < large["catalogTokens"] < manual["loadedTokens"]
    assert 7000 <= large["loadedTokens"] <= 11_000
    assert f"{large['loadedTokens']:,}  large" in check().out


@pytest.mark.parametrize("arguments", [(), (".",)])
def test_claude_folders_are_mentioned(check, project, arguments):
    write_skill(project / ".claude/skills", "tidy")
    write(project / ".claude/commands/ship.md", "Ship.")
    ran = check(*arguments)
    assert (ran.code, ran.out.count("not_discovered")) == (0, 2)
    assert "/import" in ran.out


@pytest.mark.parametrize(("path", "category"), [("typo", "unreadable_source"), (".", "nothing_to_check")])
def test_a_path_with_nothing_in_it_cannot_pass(check, path, category):
    ran = check("--json", path)
    assert (ran.code, found(ran)) == (1, [(category, None, False)])


def test_the_bundled_skills_pass_strictly(check):
    ran = check("--strict", "--json", BUNDLED)
    assert (ran.code, len(ran.json["skills"])) == (0, len(list(BUNDLED.glob("skills/*"))))


def test_links_that_go_round_in_circles_end(check, project):
    for root, name in ((project, "beside"), (project / "skills", "tidy")):
        write_skill(root, name)
    for name in ("one", "two"):
        (project / name).symlink_to(".")
    assert [skill["name"] for skill in check("--json", ".").json["skills"]] == ["beside", "tidy"]


def test_a_price_that_reads_as_a_placeholder_is_a_suggestion_that_fails_no_check(project, capsys):
    write(project / ".evener/commands/cheap.md", "Spend under $5.\n")
    write(project / ".evener/commands/fine.md", "Compare $1 with $2.\n")
    assert main(["check", "--strict", "--dir", str(project)]) == 0
    said = capsys.readouterr().out
    assert ("cheap.md:1: stray_placeholder: `$5`" in said, "fine.md" in said) == (True, False)


NAMED = """Run `scripts/here.sh`, then the project's scripts/build.sh, and read [references/a.md](references/a.md).
```
python ./scripts/gone.py ${CLAUDE_SKILL_DIR}/data.csv > assets/out.png
```
See references/gone.md. Again: scripts/gone.py.
For example `scripts/foo.py`, scripts/*.sh, scripts/NAME or x/scripts/y.sh
"""


def test_a_named_file_that_is_missing_is_a_suggestion(check, project):
    write(write_skill(project / "skills", "tidy", NAMED).parent / "scripts/here.sh", "")
    write(project / "scripts/build.sh", "")
    missing = [each for each in check("--json").json["diagnostics"] if each["category"] == "missing_file"]
    assert [(each["line"], each["message"].split("`")[1], each["suggestion"]) for each in missing] == [
        (7, "data.csv", True),
        (7, "scripts/gone.py", True),
        (9, "references/gone.md", True),
    ]


def test_descriptions_that_cannot_be_chosen_by_are_suggestions(check, project):
    descriptions = {
        "a": "A helpful skill for various things.",
        "b": "Helps with documents.",
        "c": "Draft release notes from the commits since the last tag.",
        "d": "Use when drafting release notes from commits since a tag.",
        "e": "Draft a migration guide from the commits since the last major release.",
        "f": "リリースノートを作成する",
        "g": "Merge duplicate customer addresses.",
    }
    for name, description in descriptions.items():
        write_skill(project / "skills", name, description=description)
    for name, like in (("h", "a"), ("i", "c")):
        write_skill(project / "skills", name, description=descriptions[like], extra="disable-model-invocation: true\n")
    ran = check("--strict", "--json")
    assert (ran.code, [(each["name"], each["category"], each["line"]) for each in ran.json["diagnostics"]]) == (
        0,
        [("a", "vague_description", 3), ("b", "vague_description", 3), ("d", "similar_description", 3)],
    )
    assert ran.json["diagnostics"][2]["otherSource"] == str(project / "skills/c/SKILL.md")
    assert check().out.endswith("0 problems, 0 advisories. 3 suggestions.\n")


@pytest.mark.parametrize(
    ("path", "text", "category"),
    [
        ("hooks/hooks.json", '{"hooks": {"Stop": 3}}', "invalid_hook"),
        ("SKILL.md", "---\nname: [\n---\n", "invalid_frontmatter"),
    ],
)
def test_a_fault_in_a_plugins_hooks_or_lone_skill_is_a_problem(check, project, tmp_path, path, text, category):
    write(tmp_path / "kit/.claude-plugin/plugin.json", '{"name": "kit"}')
    write(tmp_path / "kit" / path, text)
    ran = check("--json", "--plugin-dir", str(tmp_path / "kit"))
    assert (ran.code, [each[0] for each in found(ran) if not each[2]]) == (1, [category])


def test_claude_settings_that_cannot_be_read_are_a_problem(check, project):
    ran = check("--json", str(write(project / ".claude/settings.json", "{")))
    assert (ran.code, found(ran)) == (1, [("invalid_settings", None, False)])
