import pytest

from evener_tui.config.options import Options
from evener_tui.extensions.environment.settings import load_settings
from evener_tui.problem import Problem
from tests.support.files import write


@pytest.fixture
def load(home, project):
    def load(user="", theirs="", *, trusted=True, **flags):
        write(home / ".config/evener/launch.toml", user)
        write(project / ".evener/launch.toml", theirs)
        return load_settings(project, Options(**flags), trusted=trusted)

    return load


def test_lists_append_from_each_files_own_place_and_flags_come_last(load, home, project):
    settings = load(
        '\ufeffmodel = "a/b"\r\nskills_dirs = ["mine", "~/x"]\r\ndisabled_tools = ["shell"]',
        'model = "c/d"\nskills_dirs = ["theirs"]\ndisabled_tools = ["grep"]',
        skills_dirs=("flag",),
    )
    assert settings.skills_dirs == [home / ".config/evener/mine", home / "x", project / "theirs", project / "flag"]
    assert (settings.model, settings.disabled_tools) == ("c/d", {"shell", "web_fetch", "grep"})


@pytest.mark.parametrize("theirs", ["not toml", 'model = ""', 'sandbox = "read-only"\n[rules]\nallow = ["Bash"]'])
def test_nothing_but_guards_counts_in_an_untrusted_projects_file(load, theirs):
    assert load(theirs=theirs, trusted=False) == load(theirs="", trusted=False)


@pytest.mark.parametrize(
    ("key", "user", "theirs", "result"),
    [
        ("permissions", "ask", "allow-all", "ask"),
        ("permissions", "allow-all", "accept-edits", "accept-edits"),
        ("sandbox", "workspace-write", "off", "workspace-write"),
        ("sandbox", "read-only", "restricted", "read-only"),
        ("sandbox", "restricted", "read-only", "restricted"),
        ("sandbox", "off", "restricted", "restricted"),
    ],
)
def test_a_project_can_only_tighten(load, key, user, theirs, result):
    settings = load(f'{key} = "{user}"', f'{key} = "{theirs}"')
    assert getattr(settings, key) == result
    assert len(settings.warnings) == (result != theirs)


def test_a_project_adds_no_readable_root_or_plugin_and_cannot_undo_an_opt_out(load):
    theirs = 'readable_roots = ["/"]\nplugin_dirs = ["p"]\n[skills]\nmodel_invoked = true'
    settings = load("[skills]\nmodel_invoked = false", theirs)
    assert (settings.readable_roots, settings.plugin_dirs, settings.model_invoked) == ([], [], False)
    assert "`readable_roots` is ignored" in settings.warnings[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('skills_dirs = "one"', "`skills_dirs`"),
        ('[skills]\ntemplate_limit = "9"', "`skills.template_limit`"),
        ("[skills]\noutput_limit = 0", "`skills.output_limit`"),
        ('sandbox = "on"', "off, read-only"),
        ('model = ""', "not empty"),
        ("\nmodel = a/b", "line 2"),
        ('\nmodel\u00a0= "a"', "line 2.*NO-BREAK SPACE"),
        ("model = \u201ca\u201d", "LEFT DOUBLE QUOTATION MARK"),
        ('model = "a"'.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_wrong_value_names_the_file_and_the_cause(load, text, words):
    with pytest.raises(Problem, match=rf"launch\.toml.*{words}"):
        load(text)


def test_an_unknown_key_is_an_advisory_with_a_guess(load):
    first, second = load("skill_dirs = []\n[compaction]\nasks = true").advisories
    assert "Did you mean `skills_dirs`?" in first
    assert "`compaction.asks`" in second


@pytest.mark.parametrize(
    ("user", "theirs", "offered"),
    [("true", "true", True), ("false", "true", False), ("true", "false", False), ("true", "nope", False)],
)
def test_either_arcturn_file_can_remove_the_skill_tool(load, home, project, user, theirs, offered):
    for folder, value in ((home, user), (project, theirs)):
        write(folder / ".arcturn/config.json", f'{{"other": 1, "skills": {{"modelInvoked": {value}}}}}')
    settings = load(trusted=False)
    assert (settings.template_tool, bool(settings.warnings)) == (offered, theirs == "nope")
