"""Random typing at human speeds, while questions come and go."""

import random
import threading
from itertools import count

import pytest

from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from tests.support.agent import texts_in
from tests.support.model_server import Reply
from tests.support.tui import opened

pytestmark = pytest.mark.anyio
WORDS = ("y", "a", "n", "yes", "no", "and", "also fix", "any", "q", "1", "né", " ", ", ")
GAPS = (0.0, 0.03, 0.12, 0.12, 0.35, 0.35, 0.7, 0.9, 3.0)  # seconds before a key


class Typist:
    """Types into the TUI, and works out for itself what must come of it."""

    def __init__(self, tui, chance):
        self.tui, self.chance = tui, chance
        self.before = self.after = ""  # the draft, on each side of the cursor
        self.sent, self.allowed = [], []
        self.question, self.serial = None, count()
        self.quiet = 0.0  # since the last input, or since the question came

    async def key(self, name):
        gap = self.chance.choice(GAPS)
        self.tui.wait(gap)
        paused, self.quiet = self.quiet + gap >= 0.8, 0.0
        await self.tui.press(name)
        return paused

    async def prose(self):
        word = self.chance.choice(WORDS)
        for letter in word:
            await self.key("space" if letter == " " else letter)
        self.before += word

    async def paste(self):
        text = self.chance.choice(("y\n", "a", "\nn\n\n", "two words"))
        await self.tui.paste(text)
        self.before, self.quiet = self.before + text, 0.0

    async def edit(self):
        before, after = self.before, self.after
        results = {
            "backspace": (before[:-1], after),
            "delete": (before, after[1:]),
            "left": (before[:-1], before[-1:] + after),
            "right": (before + after[:1], after[1:]),
            "ctrl+u": (before[: before.rfind("\n") + 1], after),
        }
        name = self.chance.choice(list(results))
        await self.key(name)
        self.before, self.after = results[name]

    async def enters(self):
        for _ in range(self.chance.choice((1, 2, 3))):
            await self.enter()

    async def enter(self):
        draft, paused = self.before + self.after, await self.key("enter")
        if draft.strip():
            self.sent.append(draft)
            self.before = self.after = ""
        elif paused and not draft and self.question is not None:
            self.allowed.append(self.question)
            await self.question_went()

    async def question_comes_or_goes(self, model_may_answer):
        if self.question is None:
            self.question, self.quiet = next(self.serial), 0.0
            model_may_answer.release()
            await self.tui.shows(f"? Run echo {self.question} >>")
        else:  # another client denies it; this fails if it has been answered already
            conversation = self.tui.app.current.conversation
            reply = wire.Reply(conversation.ref, conversation.status.question.id, ApprovalAnswer("deny"))
            await conversation.call(wire.THREAD_ANSWER, reply)
            await self.question_went()

    async def question_went(self):
        self.question = None
        await self.tui.until(lambda: not self.tui.app.current.conversation.status.question)


@pytest.mark.parametrize("seed", range(3))
async def test_only_enter_after_a_pause_answers_and_the_text_arrives_exactly(project, stub, seed):
    chance, model_may_answer, finished, serial = random.Random(seed), threading.Semaphore(0), threading.Event(), count()

    def script(_):
        if not finished.is_set():
            model_may_answer.acquire(timeout=60)
        number = next(serial)  # the read succeeds, or a run of denials would end the turn
        asking = (
            ("read_file", {"file_path": "known", "limit": number + 1}),
            ("shell", {"command": f"echo {number} >> allowed"}),
        )
        return Reply() if finished.is_set() else Reply("", asking)

    stub.script = script
    (project / "known").write_text("a line")
    async with opened(project, stub=stub) as tui:
        await tui.type("go\n")
        await tui.until(lambda: tui.app.current.conversation.busy)
        typist = Typist(tui, chance)
        for step in chance.choices(
            [typist.prose, typist.edit, typist.paste, typist.enters, None], (5, 4, 1, 4, 3), k=150
        ):
            await (step() if step else typist.question_comes_or_goes(model_may_answer))
            assert tui.draft.text == typist.before + typist.after
        finished.set()
        model_may_answer.release()
        if typist.question is not None:
            await typist.question_comes_or_goes(model_may_answer)
        await tui.until(lambda: len(written(stub)) > len(typist.sent))
    assert written(stub) == ["go", *typist.sent]
    assert typist.allowed
    assert (project / "allowed").read_text().split() == [str(each) for each in typist.allowed]


def written(stub):
    messages = [message for message in stub.requests[-1]["messages"] if message["role"] == "user"]
    return texts_in({"messages": messages})
