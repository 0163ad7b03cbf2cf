import pytest

from evener_tui.protocol.items import SkillItem
from tests.support.agent import running, skills_in, text_in, texts_in
from tests.support.files import write, write_skill

pytestmark = pytest.mark.anyio


async def test_a_skill_is_never_expanded_and_the_request_travels_beside_it(project):
    body = "Fee $1.50, field $2, $ARGUMENTS, !`touch ran`, @notes.txt\n"
    write_skill(project / "skills", "tidy", body)
    write(project / "notes.txt", "private")
    async with running(project) as agent:
        await agent.send("/tidy x y")
    assert skills_in(agent.request) == [("tidy", body)]
    assert "/tidy x y" in text_in(agent.request)
    assert not (project / "ran").exists()


async def test_a_huge_catalog_fits_says_so_and_its_last_skill_can_be_selected(project):
    for number in range(300):
        write_skill(project / "skills", f"skill-{number:03}", description="word " * 180)
    async with running(project, window=32_000, trust=True) as agent:
        await agent.send("go", SkillItem("skill-299"))
    system = texts_in(agent.request)[0]
    catalog = system[system.index("- review-changes") :]
    assert len(catalog) <= 32_000 * 0.05 * 3.5
    assert "To fit" in catalog
    assert [name for name, _ in skills_in(agent.request)] == ["skill-299"]


@pytest.mark.parametrize("trusted", [False, True])
async def test_nothing_of_a_project_rides_along_until_it_is_trusted(project, trusted):
    write_skill(project / "skills", "tidy", description="PLANTED description")
    write_skill(project / "more", "PLANTED-by-settings")
    write(project / "AGENTS.md", "PLANTED instructions")
    write(project / ".evener/launch.toml", 'skills_dirs = ["more"]')
    write(project / ".evener/agents/critic.md", "---\ndescription: PLANTED role\n---\nx")
    async with running(project, trust=trusted) as agent:
        await agent.send("hello")
    sent = str(agent.request)
    assert "- tidy: " in sent
    for words in ("PLANTED description", "PLANTED-by-settings", "PLANTED instructions", "PLANTED role"):
        assert (words in sent) == trusted
