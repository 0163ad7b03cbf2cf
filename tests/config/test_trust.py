from evener_tui.config.options import Options
from evener_tui.config.trust import Trust, set_trust, trust_of
from evener_tui.extensions.environment.loading import load_environment
from evener_tui.extensions.environment.review import project_plugins
from tests.extensions.authoring import write_plugin
from tests.support.files import write, write_skill


def codes(project, **options):
    return [notice.code for notice in load_environment(project, Options(**options)).notices]


def test_trust_covers_one_repository_until_it_is_withdrawn(project):
    for folder in (".git", "deep", "vendored/.git"):
        (project / folder).mkdir(parents=True)
    set_trust(project / "deep", Trust())
    assert [trust_of(each) for each in (project, project / "vendored", project.parent)] == [Trust(), None, None]
    set_trust(project, None)
    assert trust_of(project / "deep") is None


def test_one_notice_tells_of_withholding_and_the_flag_is_not_remembered(project):
    assert codes(project) == []
    write_skill(project / "skills", "tidy")
    write(project / "AGENTS.md", "Be brief.")
    assert codes(project, trust=True) == []
    assert codes(project) == ["untrusted_project"]


def test_a_projects_plugins_need_confirming_again_when_their_spans_change(project):
    write(project / ".evener/launch.toml", 'plugin_dirs = ["pkg"]')
    write_plugin(project / "pkg", commands={"look": "!`date`"})
    environment = load_environment(project, Options(trust=True))
    assert environment.catalog.commands == {}
    set_trust(project, Trust(project_plugins(environment.settings).digest))
    assert list(load_environment(project, Options()).catalog.commands) == ["pkg:look"]
    write_plugin(project / "pkg", commands={"look": "!`id`"})
    assert load_environment(project, Options()).settings.held_spans == {(project / "pkg", "id")}
    assert codes(project) == ["unconfirmed_plugins"]
