"""Results that would otherwise send the model the wrong way."""

import pytest

from tests.support.agent import calls, running
from tests.support.documents import pdf
from tests.support.files import write

pytestmark = pytest.mark.anyio


async def results(project, *replies):
    async with running(project, permissions="allow-all") as agent:
        agent.replies(*replies, "done")
        await agent.send("go")
        return [each["content"] for each in agent.request["messages"] if each["role"] == "tool"]


async def test_grep_searches_the_text_of_a_pdf_or_says_that_it_did_not(project):
    (project / "policy.pdf").write_bytes(pdf("Contents", "", "Rates\n1 EUR is 1.05 USD"))
    (project / "locked.pdf").write_bytes(pdf("USD", password="sesame"))
    named, read, heading, folder, locked = await results(
        project,
        calls("grep", pattern="USD", path="policy.pdf", context=1),
        calls("read_file", file_path="policy.pdf", pages=3),
        calls("grep", pattern="page|scan", path="policy.pdf"),
        calls("grep", pattern="USD"),
        calls("grep", pattern="USD", path="locked.pdf"),
    )
    assert named == "policy.pdf, page 3\n2-Rates\n3:1 EUR is 1.05 USD\n[Not searched: 1 page of 3, such as scans.]"
    assert "3\t1 EUR" in read
    assert heading.startswith("[No matches.")
    assert "2 files (PDF, searched only when named in path)" in folder
    assert "needs a password" in locked


async def test_a_failure_names_what_the_project_has_installed_for_itself(project):
    for program in (".venv/bin/python", ".venv/bin/own-lint", "node_modules/.bin/own-build"):
        write(project / program, "")
    missing = "echo No module named pandas; false"
    commands = ("own-lint | tail", "sh -c own-build", missing, "own-other", f": .venv/bin/python; {missing}")
    told = await results(project, *(calls("shell", command=each) for each in commands))
    named = [each.partition("not on the PATH: ")[2].partition(".]")[0] for each in told]
    assert named == [".venv/bin/own-lint", "node_modules/.bin/own-build", ".venv/bin/python", "", ""]
