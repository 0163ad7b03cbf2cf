from tests.extensions.authoring import runner
from tests.support.files import write, write_skill


def test_json_keeps_hidden_and_broken_skills_and_only_diagnostics_hold_paths(capsys, project):
    write_skill(project / "skills", "broken", extra="user-invocable: yes\n")
    write_skill(project / "skills", "manual", extra="disable-model-invocation: true\nallowed-tools: Read\n")
    write(project / ".evener/commands/ship.md", "---\ndescription: Ship.\nargument-hint: [env]\n---\nx")
    printed = runner(capsys)("catalog", "--json", "--dir", project).json
    broken, manual, *_ = printed["skills"]
    assert not broken["available"]
    assert manual == {
        "name": "manual",
        "declaredName": "manual",
        "description": "About manual.",
        "available": True,
        "userInvocable": True,
        "disableModelInvocation": True,
        "allowedTools": ["Read"],
    }
    assert printed["commands"][0].items() >= {"name": "ship", "argumentHint": "[env]", "source": "project"}.items()
    assert str(project) not in str(printed["skills"] + printed["commands"])
    assert printed["skillDiagnostics"][0]["source"] == str(project / "skills/broken/SKILL.md")


def test_the_table_marks_controls_and_never_commands_the_terminal(capsys, project):
    write_skill(project / "skills", "quiet", extra="user-invocable: false\n", description='"\\e]52;c;aGk=\\a [b]"')
    out = runner(capsys)("catalog", "--dir", project).out
    assert "[model only] ]52;c;aGk= [b]" in out
    assert "\x1b" not in out
