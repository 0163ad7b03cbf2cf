"""What the user can do during a turn, and to a session."""

import sys

import pytest

from evener_tui.client.draft import Chip, Draft
from tests.support.agent import calls, purpose_of, skills_in, text_in
from tests.support.files import write, write_skill
from tests.support.model_server import Reply
from tests.support.tui import opened

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def skills(project):
    for name in ("tidy", "style", "pdf"):
        write_skill(project / "skills", name, f"The {name} rules.\n" * 200)


def scripted(stub, **replies):
    """The replies for each purpose, in order, and then `ok`."""
    replies = {purpose: iter(each) for purpose, each in replies.items()}
    stub.script = lambda request: next(replies.get(purpose_of(request), iter(())), Reply())


async def test_the_queue_can_be_edited_emptied_and_promoted(project, stub, hold):
    async with opened(project, stub=stub) as tui:
        await tui.type("go\none /tidy\t\ntwo\nthree\n")
        await tui.shows("queued one /tidy queued two queued three")
        await tui.press("ctrl+q", "delete")
        await tui.shows("Removed from the queue")
        await tui.press("ctrl+q", "ctrl+s")
        await tui.shows("steering two")
        await tui.press("ctrl+q", "enter")
        await tui.until(lambda: tui.draft == Draft.of(["one ", Chip("skill", "tidy"), " "]))
        hold.set()
        await tui.shows("» two later answer")
    assert [word in text_in(stub.requests[-1]).split("\n") for word in ("two", "three")] == [True, False]
    assert (len(stub.requests), skills_in(stub.requests[-1])) == (2, [])


async def test_ctrl_s_steers_with_the_queue_and_the_draft(project, stub, hold):
    async with opened(project, stub=stub) as tui:
        await tui.type("go\nqueued /tidy\t\nand /style\t")
        await tui.press("ctrl+s")
        await tui.shows("steering queued /tidy steering and /style")
        hold.set()
        await tui.shows("later answer")
    assert [name for name, _ in skills_in(stub.requests[1])] == ["tidy", "style"]


async def test_escape_closes_the_menu_then_interrupts_and_keeps_the_draft(project, stub, hold):
    async with opened(project, stub=stub) as tui:
        await tui.type("go\nnext\n")
        await tui.shows("first half")
        await tui.type("mine /")
        await tui.press("escape")
        assert "Esc interrupts" in tui.text
        await tui.press("escape")
        await tui.shows("Interrupted. queued next ─ queue held")
        assert tui.draft == Draft("mine /")
        await tui.press("ctrl+u", "enter")
        await tui.shows("later answer")


async def test_it_fixes_a_failing_test_with_approvals_and_a_delegated_review(project, home, stub):
    write(project / "calc.py", "def add(a, b):\n    return a - b\n")
    write(project / "check.py", "import calc\nassert calc.add(1, 2) == 3\nprint('PASSED')\n")
    write(
        home / ".config/evener/agents/reviewer.md", "---\nname: reviewer\ndescription: R.\nskills: rules\n---\nReview."
    )
    write_skill(home / ".config/evener/skills", "rules", "Look hard.\n")
    steps = [
        calls("grep", pattern="def add"),
        calls("read_file", file_path="calc.py"),
        calls("edit_file", file_path="calc.py", old_string="a - b", new_string="a + b"),
        calls("shell", command=f"{sys.executable} -B check.py"),
        calls("delegate", task="review calc.py", agent_type="reviewer"),
        Reply("All fixed."),
    ]
    scripted(stub, turn=steps, delegate=[calls("shell", command="touch reviewed"), Reply("Looks right.")])
    async with opened(project, stub=stub, size=(120, 40)) as tui:
        await tui.type("fix it\n")
        await tui.shows("+ return a + b")
        assert "a - b" in (project / "calc.py").read_text()
        tui.wait(1)
        await tui.press("enter")
        await tui.shows("? Run")
        await tui.press("ctrl+x", "down", "down", "enter")
        await tui.shows("The delegate reviewer (review calc.py) asks")
        await tui.press("ctrl+x", "n")
        await tui.shows("Tell the model:")
        await tui.type("only read\n")
        await tui.shows("All fixed.")
        await tui.shows("│ ✓ rules delivered whole · role preload")
    assert "PASSED" in text_in(stub.requests[-1])
    assert skills_in(stub.requests[-2]) == [("rules", "Look hard.\n")]
    assert "only read" in text_in(stub.requests[-2])
    assert not (project / "reviewed").exists()


async def test_the_model_is_told_of_a_request_that_was_interrupted(project, stub):
    scripted(stub, turn=[Reply(delay=60), Reply("later answer")])
    async with opened(project, stub=stub) as tui:
        await tui.type("delete it all\n")
        await tui.until(lambda: stub.requests)
        await tui.press("escape")
        await tui.type("something else\n")
        await tui.shows("later answer")
    assert "The user interrupted this request" in text_in(stub.requests[-1]).partition("something else")[0]


async def loaded_and_chatty(tui):
    await tui.type("/tidy\t/style\t/pdf\t\n")
    await tui.idle()
    await tui.type("more\n")
    await tui.idle()


async def test_the_reload_dialogs_ticks_order_pins_and_note_are_honoured(project, stub):
    async with opened(project, stub=stub) as tui:
        await loaded_and_chatty(tui)
        await tui.type("/compact stress the tests\n")
        await tui.shows("[x] tidy")
        await tui.press("space", "escape")
        assert len(stub.requests) == 2
        await tui.press("up", "enter")
        await tui.shows("[x] tidy")
        prediction = next(line for line in tui.text.split("\n") if "now →" in line)
        await tui.press("down", "space")
        assert prediction not in tui.text
        await tui.type("jp\tmind the gap\n")
        await tui.shows("reloads with the next message: pdf, tidy no longer in context: style")
        await tui.type("/skills\n")
        await tui.shows("tidy dropped · reloads with the next message")
        await tui.press("escape")
        await tui.type("go on\n")
        await tui.shows("reloaded whole: pdf, tidy")
        await tui.type("/skills\n")
        await tui.shows("style dropped")
        await tui.shows("pdf present · pinned")
    assert "stress the tests" in text_in(stub.requests[2])
    assert skills_in(stub.requests[-1]) == [(name, f"The {name} rules.\n" * 200) for name in ("pdf", "tidy")]
    assert "mind the gap" in text_in(stub.requests[-1])


async def test_with_ask_an_automatic_compaction_asks_with_the_models_choice(project, home, stub):
    write(home / ".config/evener/launch.toml", "[compaction]\nask = true\n")
    block = 'note<skill-reload-selection>{"reload_skills": ["style"]}</skill-reload-selection>'
    scripted(stub, turn=[Reply(), Reply("long " * 4000, chunk_chars=9000, prompt_tokens=22_000)], note=[Reply(block)])
    async with opened(project, stub=stub) as tui:
        await loaded_and_chatty(tui)
        await tui.type("go on\n")
        await tui.shows("? Compact: reload which skills")
        await tui.type("also")
        assert tui.draft == Draft("also")
        await tui.press("ctrl+u")
        await tui.press("ctrl+x", "escape")
        await tui.shows("Enter opens it")
        tui.wait(1)
        await tui.press("enter")
        await tui.shows("[x] style")
        assert "[ ] tidy" in tui.text
        await tui.press("down", "space", "enter")
        await tui.shows("reloaded whole: style, tidy")
        await tui.idle()
    assert [name for name, _ in skills_in(stub.requests[-1])] == ["style", "tidy"]


async def test_skills_can_be_read_and_invoked_and_the_next_request_shown(project, stub):
    write(project / "skills/broken/SKILL.md", "---\nname: broken\n---\n")
    async with opened(project, stub=stub) as tui:
        await tui.type("/skills\n")
        await tui.shows("broken never loaded · unavailable")
        await tui.shows("`description` is missing")
        await tui.type("pdf\n")
        await tui.shows("The pdf rules.")
        await tui.press("escape", "tab")
        assert tui.draft.atoms == (Chip("skill", "pdf"),)
        await tui.type("\n")
        await tui.idle()
        await tui.type("/context\n")
        await tui.shows("skill pdf")
        await tui.press("r")
        await tui.shows('"model": "stub"')


async def test_trust_model_and_export(project, stub):
    write(project / "AGENTS.md", "Always hum.")
    async with opened(project, stub=stub) as tui:
        await tui.type("/trust\n")
        await tui.shows("y trust it")
        await tui.press("y")
        await tui.shows("now trusted")
        await tui.type("hello\n")
        await tui.idle()
        await tui.type("/export out.md\n")
        await tui.shows("Wrote")
        await tui.type("/export out.md\n")
        await tui.shows("File exists")
        await tui.press("ctrl+u")
        await tui.type("/model\n")
        await tui.shows("openai-compatible/stub 32k window")
        await tui.type("prev\n")
        await tui.shows("The model is now preview")
    assert "Always hum." in text_in(stub.requests[0])
    assert "hello" in (project / "out.md").read_text()
