"""Snapshots. The session is a recording, so that no path, digest or id differs between runs."""

import re

import pyte
import pytest
from rich.console import Console

from evener_tui.client.links import Links
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.catalog import CommandInfo, Inventory, SkillInfo, SkillSource, SkillVersion
from evener_tui.protocol.items import Mention, SkillItem, TextItem
from evener_tui.protocol.messages import AssistantMessage, ToolCall, Usage
from evener_tui.protocol.reports import ApprovalQuestion, CompactionPlan, SkillReport, Status
from evener_tui.protocol.results import Approval, Result
from evener_tui.terminal.painter import Painter
from evener_tui.themes import Palette
from evener_tui.ui.app import EvenerApp
from tests.support.tui import Tui
from tests.terminal.test_frames import emulator, seen

SGR = re.compile(r"[34]8;2;\d+;\d+;\d+|[34]8;5;\d+|\d+")  # one setting of a pen
DIFF = "--- a/client.py\n+++ b/client.py\n@@ -1,2 +1,2 @@\n def retry():\n-    while True:\n+    while not late():\n"
VERSION = SkillVersion(SkillSource("tidy", "tidy", "/proj/skills/tidy/SKILL.md"), "", "ab12" * 16, "", False, True)
INVENTORY = Inventory(
    tuple(SkillInfo(name, name, f"What {name} is for.", True, True, False, ()) for name in ("tidy", "change-summary")),
    (CommandInfo("changelog", "Draft a changelog entry.", "[version]", "project", None),),
)
CALLS = (ToolCall("a", "edit_file", '{"file_path": "client.py"}'), ToolCall("b", "shell", '{"command": "pytest -q"}'))
TURN = (
    ev.Notice("skill_diagnostic", "`allowed-tools` is not enforced.", "advisory", "allowed_tools_not_enforced"),
    ev.InputAdmitted("i", (TextItem("fix the retry with /tidy", (Mention("skill", "tidy", 19),)), SkillItem("tidy"))),
    ev.SkillOutcome("i/tidy", "tidy", "user_selection", "delivered", None, skill=VERSION, tokens=412),
    ev.ModelReplied(AssistantMessage(reasoning="The loop never ends.", calls=CALLS), Usage(2000, 40)),
    ev.ToolFinished("a", "edit_file", Result("Edited.", brief="+1 -1", diff=DIFF)),
    ev.ToolFinished("b", "shell", Result("3 passed", brief="exit 0"), 2.1),
    ev.Notice("model_changed", "The model is now small.", "info"),
    ev.ModelReplied(AssistantMessage("It **stops** at its deadline:\n\n```python\nreturn now() > 30  # late\n```")),
)
SKILLS = (
    SkillReport("house-rules", "How we write code.", "present", "already_present", 9800, pinned=True),
    SkillReport("change-summary", "Sum up a change.", "dropped", "reloadable", 400, changed=True),
    SkillReport("pdf", "Read PDFs.", "present", "already_present", 2100),
    SkillReport("old-deploy", "Deploy.", "dropped", "unavailable", detail="source_missing: It does not exist."),
)
SIXTY = tuple(SkillReport(f"skill-{n}", f"Number {n}.", "present", "already_present", 900 + n) for n in range(60))


class Recording(Links):
    def __init__(self, question=None, skills=()):
        super().__init__()
        status = Status("small", 200_000, False, 96_000, False, 1, "ask", "off", True, False, question=question)
        thread = wire.Thread("local:0", cwd="/work", evener=wire.ThreadState(diagnostics=INVENTORY, status=status))
        self._answers = {
            wire.THREAD_START: wire.Opened(thread),
            wire.THREAD_READ: wire.Page(thread, TURN),
            wire.SKILL_LOOK: wire.Nothing(),
            wire.COMPACT_PLAN: CompactionPlan(skills, "", 171_000, 18_000, 200_000, 175_000, True),
        }

    def to(self, host):
        return self

    async def call(self, method, params):
        return self._answers[method]


def cells(output, size):
    """What a terminal shows. Its emulator knows no faint text, so blinking, which no theme uses, stands for that."""

    def blinking(found):
        codes = ({"2": "5", "22": "22;25"}.get(each, each) for each in SGR.findall(found[1]))
        return f"\x1b[{';'.join(codes)}m"

    screen = emulator(*size)
    pyte.Stream(screen).feed(re.sub(r"\x1b\[([\d;]+)m", blinking, output))
    return seen(screen)


async def assert_both_renderers_agree(pilot, theme):
    """A snapshot is of what Textual composes, and users get what the frame writer paints."""
    app = pilot.app
    app._appearance.palette = Palette(theme)
    app.redraw()
    await pilot.pause()
    composed = app.screen._compositor.render_full_update().render_segments(Console(color_system="truecolor"))
    assert cells(Painter().paint(app._frame), app.size) == cells(composed, app.size)


@pytest.fixture
def looks(snap_compare, monkeypatch):
    monkeypatch.setenv("COLORTERM", "truecolor")

    def compare(typed="", then="48% of", *, keys=(), detail="tools", theme="dark", size=(80, 24), **recorded):
        app = EvenerApp(Recording(**recorded), "", wire.Target("/work"), detail, theme)

        async def act(pilot):
            await app.lifetime.settled()
            await Tui(app).type(typed)
            await Tui(app).press(*keys)
            await Tui(app).shows(then)
            for each in ("terminal", theme):  # the default, and then the snapshot's
                await assert_both_renderers_agree(pilot, each)

        return snap_compare(app, run_before=act, terminal_size=size)

    return compare


@pytest.mark.parametrize("detail", ["chat", "intent", "tools", "activity", "full"])
def test_detail_level(looks, detail):
    assert looks(detail=detail, size=(80, 30))


def test_chips(looks):
    assert looks("run /tidy\tthen /changel\t", "takes no arguments", theme="light")


@pytest.mark.parametrize("size", [(80, 24), (40, 10)], ids=["usual", "smallest"])
def test_menu(looks, size):
    assert looks("also /cha", "/changelog", size=size)


@pytest.mark.parametrize(("keys", "then"), [((), "allows once"), (("ctrl+x",), "Allow once")], ids=["asked", "opened"])
def test_approval(looks, keys, then):
    question = ApprovalQuestion("q", Approval("Edit client.py?", "diff", DIFF, "edits", "edits in the project"))
    assert looks(then=then, keys=keys, question=question)


@pytest.mark.parametrize("skills", [(), SKILLS, SIXTY], ids=["none", "some", "sixty"])
def test_reload_dialog(looks, skills):
    assert looks("/compact\n", "now →", skills=skills)
