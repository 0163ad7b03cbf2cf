"""Writing plugins and marketplaces as their authors would, and running the command line on them."""

import json
import subprocess
from typing import NamedTuple

from evener_tui.cli.main import main
from tests.support.files import needs, write, write_skill


def write_plugin(folder, name="pkg", commands=None, skills=(), **manifest):
    write(folder / ".claude-plugin/plugin.json", json.dumps({"name": name, **manifest}))
    for command, body in (commands or {}).items():
        write(folder / "commands" / f"{command}.md", body)
    for skill in skills:
        write_skill(folder / "skills", skill)
    return folder


def write_marketplace(folder, *entries, name="shop", **more):
    write(folder / ".claude-plugin/marketplace.json", json.dumps({"name": name, "plugins": entries, **more}))
    return folder


def git(folder, *arguments):
    done = subprocess.run([needs("git"), "-C", folder, *arguments], check=True, capture_output=True, text=True)
    return done.stdout.strip()


def commit(folder):
    """Commits everything in `folder`, which need not be a repository yet. Returns the commit's id."""
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "change")
    return git(folder, "rev-parse", "HEAD")


def categories(diagnostics):
    return [each.category for each in diagnostics]


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def runner(capsys):
    def run(*arguments):
        return Ran(main(list(map(str, arguments))), *capsys.readouterr())

    return run
