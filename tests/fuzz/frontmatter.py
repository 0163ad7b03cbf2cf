"""Any SKILL.md is read or diagnosed, its body is never altered, and how it was saved changes nothing."""

from pathlib import Path

from evener_tui.extensions.skills.skill_file import read_skill
from evener_tui.system.files import decode_text
from tests.support.files import write

SEEDS = [
    b"---\nname: a\ndescription: Plain.\nuser-invocable: false\nallowed-tools: [Read, Bash]\n---\nBody\n",
    b"name: a\ndescription: Old: use 'this' # why\nargument-hint: [a] [b]\n---\n---\n",
    b"\n--- \nx: &x {name: a, ? [k] : 2001-01-01}\n<<: [*x]\ndescription: >\n  two\n  lines\nz: !!binary =\n---",
    b'---\nname: "a\\ud800\\x00"\ndescription: !!str "\\U0001F642\\N"\ndisable-model-invocation: !!bool yes\n---\n',
]


def check(data):
    path = Path.home() / "SKILL.md"
    skill = read_skill(str(write(path, data)))
    assert skill.info.available == all(diagnostic.advisory for diagnostic in skill.diagnostics)
    if skill.info.available:
        text = decode_text(data)
        assert skill.info.name.encode()
        assert skill.info.description.encode()
        assert text.endswith(skill.markdown.body)
        again = read_skill(str(write(path, text.replace("\n", "\r\n").encode("utf-8-sig"))))
        assert (again.info, again.markdown.body) == (skill.info, skill.markdown.body)
