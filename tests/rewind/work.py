"""A session whose model does as a test says, and ways to look at the project."""

import os
import stat
import subprocess

from evener_tui.protocol import methods as wire
from tests.support.agent import calls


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
