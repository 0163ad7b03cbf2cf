"""Whatever is written to the wire gets an error, and the server lives."""

import os

import pytest

from evener_tui.protocol import methods as wire
from evener_tui.session.store.journal import sessions_folder
from tests.support.files import write_skill

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("kind", ["socket", "hub"])]


async def test_malformed_oversized_and_out_of_order_messages_each_get_an_error(links):
    raw = await links.raw()
    assert (await raw.call("thread/list"))["error"] == {"code": -32600, "message": "Send `initialize` first."}
    assert "Upgrade the client" in (await raw.call("initialize", protocolVersion=1))["error"]["message"]
    assert (await raw.call("thread/list"))["error"]["message"] == "Send `initialize` first."
    assert (await raw.call("initialize", protocolVersion=99))["result"]["protocolVersion"] == 2
    assert (await raw.call("initialize"))["result"]["protocolVersion"] == 2
    for line, code, request_id in [
        (b"hello", -32700, None),
        (b'{"id": 1, "method": "thread/list"', -32700, None),
        (b'{"id": 1, "method": "\xff"}', -32700, None),
        (b'{"id": 1, "method": "\\ud800"}', -32700, None),
        (b'{"id": 1, "params": ' + b"[" * 100_000, -32700, None),
        (b"[]", -32600, None),
        (b'{"id": {}, "method": "thread/list"}', -32600, None),
        (b'{"id": 1}', -32600, 1),
        (b'{"jsonrpc": "1.0", "id": "a", "method": "thread/list"}', -32600, "a"),
        (b'{"id": 1, "method": "thread/explode"}', -32601, 1),
        (b'{"id": 1, "method": "thread/read", "params": []}', -32602, 1),
        (b'{"id": 1, "method": "thread/read", "params": {"ref": "a", "cursor": -1}}', -32602, 1),
        (b'{"id": 1, "method": "thread/read", "params": {"ref": "a\\u0000"}}', -32602, 1),
        (b'{"id": 1, "method": "thread/start", "params": {"clientMutationId": ""}}', -32602, 1),
        (b'{"id": 1, "method": "thread/start", "params": {"cwd": "a\\u0000"}}', -32000, 1),
        (b'{"id": 1, "method": "' + b"x" * wire.MESSAGE_LIMIT + b'"}', -32600, None),
    ]:
        answer = await raw.exchange(line)
        assert (answer["error"]["code"], answer["id"]) == (code, request_id), line[:80]

    unanswered = b'\r\n{"jsonrpc": "2.0", "method": "initialized"}\r\n'
    answer = await raw.exchange(unanswered + b'{"jsonrpc": "2.0", "id": 2, "method": "thread/list"}\r')
    assert answer == {"jsonrpc": "2.0", "id": 2, "result": {"threads": []}}


async def test_a_selection_with_any_other_key_is_rejected_by_every_mutation(links):
    raw, cwd = await links.raw(), str(links.project)
    await raw.call("initialize")
    ref = (await raw.call("thread/start", cwd=cwd))["result"]["thread"]["ref"]
    flaws = [{"body": "ignored?"}, {"path": "/sk.md"}, {"text": ""}, {"name": " "}, {"name": None}, {"type": "Skill"}]
    for method in ("turn/start", "turn/steer", "turn/queue", "turn/drainAsSteer", "thread/start"):
        for item in ({"type": kind, "name": "tidy"} | flaw for kind in ("skill", "command") for flaw in flaws):
            answer = await raw.call(method, ref=ref, cwd=cwd, input=[{"type": "text", "text": "go"}, item])
            assert answer["error"]["code"] == -32602, (method, item)
            assert "$.input[1]" in answer["error"]["message"]
    assert not list(sessions_folder().glob("*"))


async def test_a_file_name_that_is_not_utf_8_leaves_the_session_usable(links):
    write_skill(links.project / "skills" / os.fsdecode(b"caf\xe9"), "", "Body.\n", "name: twice\n")
    client = await links.start()
    await client.send("m1", "go")
    await client.finished()
    assert any("caf" in notice.message for notice in client.follower.setup.notices)
