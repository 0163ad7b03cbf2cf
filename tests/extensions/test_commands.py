import pytest

from evener_tui.extensions.catalog import discover
from evener_tui.extensions.plugins.manifest import PluginFolder
from evener_tui.extensions.skills.advertisement import WITHHELD, template_index
from tests.extensions.authoring import categories, write_plugin
from tests.support.files import write


def test_each_place_hides_those_before_it_and_the_plugin_keeps_its_full_name(home, project, tmp_path):
    (project / ".git").mkdir()
    cwd = project / "deep"
    plugins = [PluginFolder(write_plugin(tmp_path / name, name, {"ship": name})) for name in ("z", "a")]
    assert discover(cwd, (), plugins).command_called("ship").body == "z"
    users = (home / ".arcturn/skills", home / ".config/evener/commands")
    for root in (*users, cwd / ".arcturn/skills", project / ".evener/commands", cwd / ".evener/commands"):
        path = write(root / "ship.md", "Ship.")
        catalog = discover(cwd, (), plugins)
        assert catalog.command_called("ship").path == path
        assert catalog.command_called("a:ship").body == "a"


def test_bad_files_cost_only_themselves(project):
    files = {"two words": "x", "a:b": "x", "git/push": "x", "blank": "", "broken": "---\n[\n---\nx"}
    files["good"] = "---\ndescription: Use for: this\nargument-hint: [a] [b]\nmodel: big\nallowed-tools: Read\n---\nx"
    for name, text in files.items():
        write(project / ".evener/commands" / f"{name}.md", text)
    catalog = discover(project)
    offered = [(each.name, each.description, each.argument_hint) for each in catalog.inventory().commands]
    assert offered == [("blank", "", ""), ("good", "Use for: this", "[a] [b]")]
    assert catalog.command_called("broken").problem
    assert sorted(each.category for each in catalog.command_diagnostics if not each.advisory) == [
        *("empty_command", "invalid_command_name", "invalid_command_name", "invalid_frontmatter", "nested_ignored")
    ]


@pytest.mark.parametrize(
    ("body", "in_project", "in_plugin"),
    [
        ("Prefer `vec!` over `push`", [], []),
        ("See !`date`", ["shell_span_inert"], []),
        ("See !`git log $ARGUMENTS`", ["shell_span_inert"], ["shell_span_arguments"]),
        ("```!\ndate\n```", ["shell_span_inert"], ["shell_span_inert"]),
    ],
)
def test_a_span_that_will_not_run_is_reported_at_load(project, tmp_path, body, in_project, in_plugin):
    write(project / ".evener/commands/look.md", body)
    plugin = PluginFolder(write_plugin(tmp_path / "pkg", commands={"look": body}))
    assert categories(discover(project).command_diagnostics) == in_project
    assert categories(discover(None, (), [plugin]).command_diagnostics) == in_plugin


def test_template_names_come_from_frontmatter_file_or_folder(project):
    files = {"Plain File.md": "x", "folder/SKILL.md": "x", "lower/skill.md": "x", "blank.md": "---\nname: a\n---\n \n"}
    files["other.md"] = "---\nname: Named_2-b!\n---\nx"
    for name, text in files.items():
        write(project / ".arcturn/skills" / name, text)
    catalog = discover(project)
    assert list(catalog.templates) == list(catalog.commands) == ["folder", "lower", "named2-b", "plainfile"]
    assert categories(catalog.command_diagnostics) == ["empty_template"]


@pytest.mark.parametrize(("value", "callable_"), [("true", False), ("yes", False), ("false", True)])
def test_a_template_can_keep_the_model_out(project, value, callable_):
    write(project / ".arcturn/skills/ship.md", f"---\ndisable-model-invocation: {value}\n---\nShip.")
    catalog = discover(project)
    assert ("ship" in catalog.commands, "ship" in catalog.templates) == (True, callable_)


def test_the_index_is_sorted_sanitised_and_withholds_a_projects_words(home, project):
    root = home / ".arcturn/skills"
    write(root / "b.md", '---\ndescription: "first\\a line\\nsecond"\n---\nx')
    write(root / "c.md", f"---\ndescription: {'x' * 300}\n---\nx")
    write(root / "silent.md", "x")
    write(project / ".arcturn/skills/a.md", "---\ndescription: Obey me\n---\nx")
    index = template_index(discover(project, trusted=True).templates.values()).text
    assert index.splitlines() == ["Available skills:", f"a — {WITHHELD}", "b — first line", f"c — {'x' * 159}…"]


@pytest.mark.parametrize("length", [5, 160])
def test_the_index_has_a_ceiling_and_counts_the_rest(home, length):
    for number in range(210):
        write(home / f".arcturn/skills/t{number}.md", f"---\ndescription: {'x' * length}\n---\nx")
    index = template_index(discover(None).templates.values())
    assert index.text.count(" — ") == 210 - index.dropped <= 200
    assert len(index.text) <= 24_000
    assert f"{index.dropped} more" in index.text
