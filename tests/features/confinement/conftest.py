import pytest

from tests.features.rewind.work import Work, commit_all
from tests.support.agent import calls, running, texts_in
from tests.support.files import needs, write


class Confined(Work):
    async def run(self, command, **arguments):
        """What the model is told of the command, which must not ask."""
        await self.turn(calls("shell", command=command, **arguments))
        assert not self.agent.status.question, self.agent.status.question
        return self.told

    async def asks(self, command, **arguments):
        self.agent.replies(calls("shell", command=command, **arguments), "done")
        await self.agent.send("go")
        return self.agent.status.question.approval

    async def restart(self, **options):
        await self.turn()
        await self.agent.restart(**options)

    @property
    def told(self):
        messages = zip(self.agent.request["messages"], texts_in(self.agent.request), strict=True)
        return [text for message, text in messages if message["role"] == "tool"][-1]

    async def writable(self, *names):
        said = await self.run(f'for p in {" ".join(names)}; do (echo more >> "$p") 2>/dev/null && echo "$p"; done; :')
        return [name for name in names if name in said.split("\n")]


@pytest.fixture(autouse=True)
def _has_bubblewrap():
    needs("bwrap")


@pytest.fixture(autouse=True)
def _only_the_test_starts_turns(config):
    write(config / "launch.toml", "[jobs]\nwake = false\n")


@pytest.fixture
def repository(project):
    write(project / "a.py", "one\n")
    write(project / ".gitignore", "data/\nbuild/\n")
    commit_all(project)
    return project


@pytest.fixture
async def auto(repository):
    async with running(repository, permissions="auto") as agent:
        yield Confined(agent)
