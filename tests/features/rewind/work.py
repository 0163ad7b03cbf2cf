"""A session whose model does as a test says, and ways to look at the project."""

import json
import os
import stat
import subprocess

from evener_tui.cli.main import main
from evener_tui.protocol import methods as wire
from tests.support.agent import Agent, calls
from tests.support.tui import model_flags


def shell(command):
    return calls("shell", command=command)


def edit(path, old, new):
    return calls("edit_file", file_path=path, old_string=old, new_string=new)


def put(path, content):
    return calls("write_file", file_path=path, content=content)


def numbered(count=20):
    return "".join(f"line {number}\n" for number in range(1, count + 1))


def git(folder, *words, **options):
    return subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True, **options).stdout


def commit_all(folder):
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "all", "--allow-empty")


def tree(folder, *, with_git=False):
    """Every path below `folder`, with its mode and content."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if with_git or name != ".git"]
        for path in (os.path.join(parent, name) for name in folders + files):
            mode = os.lstat(path).st_mode
            data = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    data = file.read()
            found[os.path.relpath(path, folder)] = (mode, data)
    return found


class Shell:
    """The command line, in this process."""

    def __init__(self, project, stub, capture):
        self.project, self.agent, self._capture = project, Agent(project, stub), capture

    def __call__(self, *words):
        code = main(list(map(str, words)))
        out, err = self._capture.readouterr()
        self.raw, self.out, self.err = out, out.decode(errors="replace"), err.decode()
        return code

    def turn(self, *replies, saying="go", flags=()):
        """Returns the session's id."""
        self.agent.replies(*replies, "done")
        assert self(*self.run_words(*flags, saying)) == 0, self.err
        return json.loads(self.out.splitlines()[0])["session_id"]

    def run_words(self, *more):
        return (
            "run",
            "--json",
            "--dir",
            self.project,
            "--permissions",
            "allow-all",
            *model_flags(self.agent.stub),
            *more,
        )

    def undo(self, *replies, flags=()):
        """Has a turn and takes it back. Returns the exit code."""
        self.session = self.turn(*replies)
        return self("rewind", self.session, "--yes", *flags)

    def listed(self, *flags):
        assert self("sessions", "--json", *flags) == 0
        return {each["id"]: each for each in json.loads(self.out)}


class Work:
    def __init__(self, agent):
        self.agent, self.project = agent, agent.project

    async def turn(self, *replies, saying="go"):
        """Returns once what the turn changed is recorded, so that the test's next edit is surely the user's."""
        self.agent.replies(*replies, "done")
        events = await self.agent.send(saying)
        await self.agent.call(wire.REWIND_LIST)
        return events

    async def preview(self, **choice):
        return await self.agent.call(wire.REWIND_PREVIEW, choice=wire.RewindChoice(**choice))

    async def fates(self, **choice):
        return {each.path: each.action for each in (await self.preview(**choice)).files}

    async def unsure(self, **choice):
        return {each.path: each.reason for each in (await self.preview(**choice)).files if each.if_added}

    async def rewind(self, **choice):
        digest = (await self.preview(**choice)).digest
        return await self.agent.call(wire.REWIND_START, choice=wire.RewindChoice(**choice), digest=digest)

    async def redo(self):
        return await self.rewind(redo=True)

    def read(self, name):
        return (self.project / name).read_text()

    def replace(self, name, old, new):
        assert old in self.read(name)
        (self.project / name).write_text(self.read(name).replace(old, new))
