import pytest

from evener_tui.ui.app import EvenerApp
from tests.features.mcp.plain_server import RESOURCES
from tests.features.mcp.sdk_server import Issuer, redirect_for, serving
from tests.features.mcp.servers import Plain, configure
from tests.support.agent import calls, skills_in
from tests.support.model_server import ModelStub, Reply
from tests.support.tui import opened

pytestmark = pytest.mark.anyio


async def test_a_resource_becomes_a_chip_and_a_searched_tool_shows_its_real_name(project, tmp_path):
    configure(notes=Plain(tmp_path).entry(many=100))
    replies = [Reply("Done."), calls("call_tool", name="mcp__notes__echo", arguments={"text": "\x1b[2J[b]"})]
    with ModelStub(lambda _: replies.pop()) as stub:
        async with opened(project, "--allow", "mcp__notes", stub=stub, size=(120, 40)) as tui:
            await tui.type("/mcp\n")
            await tui.shows("notes connected · 111 tools")
            await tui.shows("an index, which the model searches")
            await tui.press("escape")
            await tui.type("follow @no\tsty\t@notes:notes://logo\tnow\n")
            await tui.shows("Done.")
            await tui.shows("notes:notes://style delivered whole")
            await tui.shows('mcp__notes__echo text: "\\u001b[2J[b]"')
            assert "call_tool" not in tui.text
    style = RESOURCES["notes://style"][0]["text"]
    assert skills_in(stub.requests[0], "file") == [("notes:notes://style", style), ("notes:notes://logo", "")]


async def test_logging_in_by_pasting_and_turning_a_server_off(project, monkeypatch):
    copied = []
    monkeypatch.setattr(EvenerApp, "copy_to_clipboard", lambda _, text: copied.append(text))
    with serving(issuer := Issuer()) as url:
        configure(web={"url": url})
        async with opened(project) as tui:
            await tui.type("/mcp\n")
            await tui.shows("Ctrl+G logs in")
            await tui.press("ctrl+g")
            await tui.shows("Open this address")
            await tui.press("ctrl+y")
            await tui.shows("was sent to the terminal")
            await tui.paste(await redirect_for(*copied))
            assert issuer.issued[0] not in tui.text
            await tui.press("enter")
            await tui.shows("web connected · 3 tools")
            await tui.press("enter")
            await tui.shows("whoami")
            await tui.press("escape", "tab")
            await tui.shows("web off")
