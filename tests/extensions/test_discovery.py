import json

import pytest

from evener_tui.config.trust import Adopted
from evener_tui.extensions.catalog import discover
from evener_tui.extensions.claude.setup import find_setups
from evener_tui.extensions.plugins.manifest import PluginFolder
from evener_tui.extensions.skills.advertisement import WITHHELD, advertise
from evener_tui.extensions.skills.skill_file import load_skill
from tests.extensions.authoring import categories, write_plugin
from tests.support.files import write, write_skill


def with_plugins(*folders):
    return discover(None, plugin_folders=[PluginFolder(folder) for folder in folders])


def test_each_root_hides_those_before_it(home, project, tmp_path):
    (project / ".git").mkdir()
    cwd, named = project / "deep", [tmp_path / "z", tmp_path / "a"]
    levels = [level / name for level in (project, cwd) for name in (".agents/skills", "skills")]
    paths = [discover(None).skills["root-cause"].source.path]
    for root in (home / ".agents/skills", home / ".config/evener/skills", *levels, *named):
        winner = str(write_skill(root, "root-cause"))
        catalog = discover(cwd, [folder for folder in named if folder.exists()])
        assert catalog.skills["root-cause"].source.path == winner
        assert [(each.source, each.other_source) for each in catalog.skill_diagnostics] == [(winner, p) for p in paths]
        paths.append(winner)


def test_outside_a_repository_only_the_directory_counts_and_xdg_moves_the_users_root(project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg"))
    for root, name in ((project, "above"), (project / "deep", "here"), (tmp_path / "xdg/evener", "mine")):
        write_skill(root / "skills", name)
    assert discover(project / "deep").skills.keys() - discover(None).skills.keys() == {"here"}
    assert "mine" in discover(None).skills


def test_in_one_root_the_later_folder_wins_and_case_matters(project):
    for folder, name in (("a", "same"), ("b", "same"), ("c", "Same")):
        write(project / "skills" / folder / "SKILL.md", f"---\nname: {name}\ndescription: {folder}\n---\n")
    skills = discover(project).skills
    assert (skills["same"].info.description, skills["Same"].info.description) == ("b", "c")


@pytest.mark.parametrize("extra", ["user-invocable: yes\n", "oops: [\n"])
def test_a_broken_winner_never_exposes_a_lower_skill(home, project, extra):
    write_skill(home / ".agents/skills", "deploy")
    broken = write_skill(project / "skills", "deploy", extra=extra)
    skill = discover(project).skills["deploy"]
    assert (skill.source.path, skill.info.available) == (str(broken), False)


def test_links_keep_their_own_paths_and_bad_ones_cost_only_themselves(project, tmp_path):
    root = project / "skills"
    write_skill(tmp_path / "elsewhere", "linked")
    write(root / "empty/notes.txt", "")
    for name, target in {"linked": "../../elsewhere/linked", "broken": "gone", "loop": "loop"}.items():
        (root / name).symlink_to(target)
    (root / "file").symlink_to("empty/notes.txt")
    catalog = discover(project, [tmp_path / "absent"])
    assert f'base_directory="{root / "linked"}"' in load_skill(catalog.skills["linked"].source).document
    assert [(each.category, each.source) for each in catalog.skill_diagnostics] == [
        ("unreadable_source", str(path)) for path in (root / "broken", root / "loop", tmp_path / "absent")
    ]


def test_two_paths_to_one_file_are_one_skill_and_no_warning(project):
    write_skill(project / "skills", "tidy")
    (project / ".agents").mkdir()
    (project / ".agents/skills").symlink_to("../skills")
    catalog = discover(project)
    assert catalog.skills["tidy"].info.available
    assert [(each.category, each.advisory) for each in catalog.skill_diagnostics] == [("collision", True)]


def test_deeper_skills_get_one_warning_whose_fix_works(project):
    for name in ("one", "two"):
        write_skill(project / "skills/pack", name)
    write(project / "skills/lower/skill.md", "---\nname: lower\ndescription: x\n---\n")
    catalog = discover(project)
    assert catalog.skills.keys() & {"one", "lower"} == {"lower"}
    assert categories(catalog.skill_diagnostics) == ["filename_case", "nested_ignored"]
    assert f"{project / 'skills/pack'} to `skills_dirs`" in catalog.skill_diagnostics[1].fix
    assert categories(discover(project, [project / "skills/pack"]).skill_diagnostics) == ["filename_case"]


def test_claude_folders_are_mentioned_until_they_are_added(home, project):
    write_skill(home / ".claude/skills", "mine")
    theirs = write_skill(project / ".claude/skills", "theirs")
    write(project / ".claude/commands/ship.md", "Ship.")
    catalog = discover(project, setups=(setups := find_setups(project, Adopted())))
    mentions = catalog.skill_diagnostics + catalog.command_diagnostics
    assert not {"mine", "theirs", "ship"} & {*catalog.skills, *catalog.commands}
    assert [(each.category, each.advisory) for each in mentions] == [("not_discovered", True)] * 3
    assert "/import" in mentions[0].fix

    for link, target in (("skills/theirs", theirs.parent), (".evener/commands", "../.claude/commands")):
        (project / link).parent.mkdir()
        (project / link).symlink_to(target)
    catalog = discover(project, [home / ".claude/skills"], setups=setups)
    assert catalog.skill_diagnostics + catalog.command_diagnostics == []


def test_exact_names_win_and_suffixes_must_be_unique(project, tmp_path):
    write_skill(project / "skills", "both")
    folders = [write_plugin(tmp_path / name, name, skills=["both", "shared", f"only-{name}"]) for name in "ba"]
    catalog = discover(project, plugin_folders=[*map(PluginFolder, folders)])
    called = {name: [each.info.name for each in catalog.skills_called(name)] for name in ("both", "shared", "only-a")}
    assert called == {"both": ["both"], "shared": ["a:shared", "b:shared"], "only-a": ["a:only-a"]}
    assert catalog.skills["a:both"].info.declared_name == "both"


def test_the_first_valid_manifest_reserves_its_name(tmp_path):
    invalid = write_plugin(tmp_path / "invalid", "../pkg", skills=["zero"])
    first = write_plugin(tmp_path / "first", commands={"bad": "---\n[\n---\n"}, skills=["one"], lspServers={}, agents=5)
    catalog = with_plugins(invalid, first, write_plugin(tmp_path / "second", skills=["two"]))
    assert [name for name in catalog.skills if ":" in name] == ["pkg:one"]
    assert categories(catalog.skill_diagnostics) == [*["invalid_manifest"] * 2, "component_not_loaded", "collision"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{\n"name": "pkg",\n}', "comma"),
        ('{"name": "a", "name": "b"}', "twice"),
        ('{"name": "pkg", "description": "\\ud800"}', "surrogate"),
        ("[]", "object"),
        ("[" * 50_000, "JSON"),
    ],
    ids=range(5),
)
def test_a_bad_manifest_says_why(tmp_path, text, words):
    write(tmp_path / ".codex-plugin/plugin.json", text)
    catalog = with_plugins(tmp_path)
    assert catalog.plugins == []
    assert words in str(catalog.skill_diagnostics[0])


def test_a_manifest_adds_roots_and_items_inside_the_plugin_only(tmp_path):
    plugin = write_plugin(tmp_path / "pkg", commands={"top": "x", "git/push": "x"}, skills=["usual"])
    for root, name in ((plugin / "more", "extra"), (plugin, "lone"), (tmp_path / "outside", "stolen")):
        write_skill(root, name)
    skills = ["./skills/", "./skills/usual", "more", "lone/SKILL.md", "../outside"]
    manifest = {"name": "pkg", "skills": skills, "commands": ["commands/git", "./commands/top.md"]}
    write(plugin / ".claude-plugin/plugin.json", json.dumps(manifest))
    catalog = with_plugins(plugin)
    assert [name for name in catalog.skills if ":" in name] == ["pkg:extra", "pkg:lone", "pkg:usual"]
    assert list(catalog.commands) == ["pkg:push", "pkg:top"]
    assert categories(catalog.skill_diagnostics + catalog.command_diagnostics) == ["invalid_manifest"]


def test_roles_map_tool_names_and_a_projects_need_trust(project):
    role = "---\ndescription: Use for: review\ntools: Read, Bash, WebFetch\nskills: [a, b]\n---\nBe strict."
    write(project / ".evener/agents/critic.md", role)
    assert "critic" not in discover(project).roles
    critic = discover(project, trusted=True).roles["critic"]
    assert (critic.tools[:2], critic.skills, critic.prompt) == (("read_file", "shell"), ("a", "b"), "Be strict.")


def test_the_model_hears_only_of_what_it_may_use(project):
    root = project / "skills"
    write_skill(root, "quiet", extra="user-invocable: false\n", description='"one\\n\\e two"')
    write_skill(root, "manual", extra="disable-model-invocation: true\n")
    write_skill(root, "broken", extra="user-invocable: 0\n")
    skills = [discover(project).skills[name] for name in ("broken", "manual", "quiet")]
    assert advertise(skills, 999, trusted=True, with_paths=False).text.split() == ["-", "quiet:", "one", "two"]
    assert advertise(skills, 999, trusted=False, with_paths=False).text == f"- quiet: {WITHHELD}"


def test_descriptions_shrink_before_names_are_dropped(project):
    for number in range(40):
        write_skill(project / "skills", f"skill-{number:02}", description="word " * 400)
    skills = [skill for skill in discover(project).skills.values() if skill.root.scope == "project"]
    for budget in range(200, 43_000, 211):
        told = advertise(skills, budget, trusted=True, with_paths=False)
        assert len(told.text) <= budget
        assert told.text.count("- skill-") == 40 - told.dropped
        assert not (told.dropped and "word" in told.text)
        assert max(map(len, told.text.splitlines())) <= len("- skill-00: ") + 1024
