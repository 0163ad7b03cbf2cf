import shutil
import subprocess
from pathlib import Path

import pytest

from evener_tui.cli.main import main
from evener_tui.config.folders import config_folder, state_folder
from evener_tui.config.options import Options
from evener_tui.config.trust import Trust, replace_trust, set_trust, trust_of
from evener_tui.extensions.environment.review import apply_review, project_plugins, project_review, trust_project
from evener_tui.extensions.environment.settings import load_settings
from evener_tui.problem import Problem
from evener_tui.rules.saved_rules import change_saved_rules, saved_rules
from tests.extensions.authoring import write_plugin
from tests.support.files import write


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[rules]\ndenny = []", "denny"),
        ("[rule]\ndeny = ['Bash']", r"under the heading \[rules\]"),
        ("[rules]\ndeny = ['Bash(rm *']", r"Bash\(rm \*"),
        ("[rules]\ndeny = ['bash(rm *)']", "try Bash"),
        ("[rules]\ndeny = ['Read(a), Read(b)']", "several rules"),
        ("[rules]\ndeny = ['Read(*.{pem,key})']", "one rule for each"),
        ("[rules]\nallow = ['Bash(a && b)']", "each part"),
    ],
)
def test_a_rule_that_would_be_skipped_stops_the_start(project, text, words):
    write(config_folder() / "launch.toml", text)
    with pytest.raises(Problem, match=f"launch.toml.*{words}"):
        load_settings(project, Options(), trusted=False)


def test_rules_for_tools_that_we_lack_are_harmless(project):
    options = Options(allow=("WebFetch(domain:a.b)", "mcp__git__*"), deny=("mcp__db", "WebSearch"))
    assert len(load_settings(project, options, trusted=False).rules) == 4


def test_the_first_format_of_saved_rules_is_read_and_added_to(project):
    shutil.copytree(Path(__file__).parents[1] / "formats/rules-1", state_folder())
    change_saved_rules(project, add=["Bash(make)"])
    assert [rule.text for rule in saved_rules(Path("/srv/app"))] == ["Bash(pytest *)", "ReadOnlyCommands"]
    assert [rule.text for rule in saved_rules(project)] == ["Bash(make)"]


def in_force(project):
    settings = load_settings(project, Options(), trusted=True)
    apply_review(project, settings, trust_of(project))
    held = {command for _, command in settings.held_spans}
    return [rule.text for rule in settings.rules], len(settings.plugin_dirs), held


def propose(project, allow="'Bash(make)'", spans="!`date`"):
    write(project / ".evener/launch.toml", f"plugin_dirs = ['pkg']\n[rules]\ndeny = ['Agent']\nallow = [{allow}]")
    write_plugin(project / "pkg", commands={"look": spans})


def test_only_what_is_new_waits_for_the_review(project):
    propose(project)
    assert in_force(project) == (["Agent"], 0, {"date"})
    shown = project_review(project)
    trust_project(project, review_digest=shown.digest)
    propose(project, "'Bash(make)', 'Bash'", "!`date` !`id`")
    assert in_force(project) == (["Agent", "Bash(make)"], 1, {"id"})
    with pytest.raises(Problem, match="changed"):
        trust_project(project, review_digest=shown.digest)


def test_the_first_releases_digest_confirms_its_plugins_and_no_rule(project):
    propose(project)
    digest = project_plugins(load_settings(project, Options(), trusted=True)).digest
    set_trust(project, Trust(digest))
    assert in_force(project) == (["Agent"], 1, set())


def test_after_the_first_releases_digest_only_a_changed_span_waits(project):
    propose(project)
    released = Trust(project_plugins(load_settings(project, Options(), trusted=True)).digest)
    set_trust(project, released)
    in_force(project)
    assert trust_of(project).plugins_digest == released.plugins_digest
    propose(project, spans="!`date` !`id`")
    assert in_force(project) == (["Agent"], 1, {"id"})
    set_trust(project, released)  # no session saw it match, so what was confirmed is not known
    assert in_force(project) == (["Agent"], 0, {"date", "id"})
    set_trust(project, None)
    replace_trust(project, released, Trust(confirmed=("a",)))
    assert trust_of(project) is None


def test_check_reports_every_rule_that_would_stop_the_start(project, capsys):
    write(project / ".evener/launch.toml", "[rules]\ndeny = ['Bash(rm *']\nallow = ['Bash(ls)', 'bash(make)']")
    assert main(["check", str(project)]) == 1
    output = capsys.readouterr().out
    assert ("`Bash(rm *`" in output, "try Bash" in output, "Bash(ls)" in output) == (True, True, False)


def test_a_worktree_shares_trust_only_if_the_repository_lists_it(project, tmp_path):
    propose(project)
    tree, forged = tmp_path / "tree", tmp_path / "forged"
    for words in (["init"], ["add", "."], ["commit", "-m", "a"], ["worktree", "add", str(tree)]):
        subprocess.run(["git", *words], cwd=project, check=True, capture_output=True)
    shutil.copytree(tree, forged)
    trust_project(project, review_digest=project_review(project).digest)
    assert (in_force(tree), trust_of(forged)) == ((["Agent", "Bash(make)"], 1, set()), None)
    set_trust(tree, Trust())
    set_trust(project, None)
    assert trust_of(tree) is None
