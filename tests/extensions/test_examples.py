import shutil
from pathlib import Path

import pytest

from evener_tui.extensions.catalog import discover
from evener_tui.extensions.plugins.manifest import PluginFolder
from tests.extensions.authoring import commit, runner

EXAMPLES = Path(__file__).parents[2] / "examples"
USES = {
    "/change-summary the diff": "skill `change-summary`",
    "/careful-fix the bug": "skill `careful-fix`",
    "/house-style": "skill `house-style`",
    "/summarize-change the last one": "Sum up this change: the last one",
    "/release-notes 2.4.0": "version 2.4.0 of the project in /",
    "/repo-tools:commit-message": "skill `repo-tools:commit-message`",
    "/repo-tools:standup the team": "change Not committed yet: ?? new.txt Write",
}


@pytest.mark.parametrize(("prompt", "answer"), USES.items())
def test_each_example_reaches_the_model(capsys, project, prompt, answer):
    shutil.copytree(EXAMPLES / "extensions", project, dirs_exist_ok=True)
    commit(project)
    (project / "new.txt").touch()
    run = runner(capsys)
    run("plugin", "marketplace", "add", EXAMPLES / "plugins")
    run("plugin", "install", "repo-tools@examples", "--yes")
    ran = run("run", "--dir", project, "--model", "preview", prompt)
    assert ran.code == 0
    assert answer in ran.out


def test_the_examples_pass_strictly_and_none_goes_untried(capsys):
    ran = runner(capsys)("check", "--strict", "--json", EXAMPLES)
    assert ran.json["diagnostics"] == []
    names = {each["name"] for each in ran.json["skills"] + ran.json["commands"]}
    assert names == {prompt.split()[0][1:] for prompt in USES}


def test_the_example_role_preloads_a_skill_that_its_plugin_has():
    catalog = discover(None, plugin_folders=[PluginFolder(EXAMPLES / "plugins/repo-tools")])
    (name,) = catalog.roles["repo-tools:commit-reviewer"].skills
    assert [skill.info.available for skill in catalog.skills_called(name)] == [True]
