"""A skill with one check of each kind."""

from itertools import count

from evener_tui.protocol import events as ev
from tests.support.agent import calls
from tests.support.files import write, write_skill

BODY = """\
Read references/style.md first. Watch the new test fail
before you write the code. Never touch the migrations.
Finish only when the tests pass.
"""
FINISH = 'quote = "Finish only when the tests pass."\ndid = "Tests"\nafter = "CodeEdit"\n'
RED = 'quote = "Watch the new test fail before you write the code."\n'
RED += 'did = "Tests"\nresult = "failed"\nbefore = "CodeEdit"\n'
STYLE = 'quote = "Read references/style.md first."\ndid = "Read(${SKILL_DIR}/references/style.md)"\nbefore = "Edit"\n'
NEVER = 'quote = "Never touch the migrations."\nnever = "Edit(migrations/**)"\n'
PLAIN = 'quote = "the tests pass"\ndid = "Tests"\n'
STYLE_FILE = "skills/careful/references/style.md"
_serials = count()


def as_file(*checks):
    return "".join(f"[[check]]\n{each}\n" for each in checks)


def write_careful(project, *checks):
    write_skill(project / "skills", "careful", BODY)
    write(project / STYLE_FILE, "Tabs.\n")
    return write(project / "skills/careful/checks.toml", as_file(*checks)) if checks else None


def shell(command, **more):
    return calls("shell", command=command, **more)


def edit(folder="src", suffix="py"):
    return calls("write_file", file_path=f"{folder}/new{next(_serials)}.{suffix}", content="x = 1\n")


def statuses(agent):
    return [each.status for each in agent.of(ev.SkillChecked)[-1].checks]
