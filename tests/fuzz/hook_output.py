"""Whatever a hook prints, its reply can be journalled, is of bounded size, and allows only if the output says so."""

from pathlib import Path

import msgspec

from evener_tui.extensions.hooks.files import Hook
from evener_tui.features.hooks.launch import Ran
from evener_tui.features.hooks.replies import WORDS_LIMIT, read_reply
from evener_tui.features.hooks.tool_forms import ToolForm
from evener_tui.protocol.hooks import HookReply
from evener_tui.protocol.messages import ToolCall

SEEDS = [
    b'{"hookSpecificOutput": {"permissionDecision": "allow", "updatedInput": {"command": "a", "timeout": 1e3}}}',
    b'{"continue": false, "stopReason": "\\u001b[31mno\\r\\n", "systemMessage": "\\ud83d\\ude00"}',
    b'{"decision": "block", "reason": "why", "hookSpecificOutput": {"additionalContext": "more"}}\0an error',
    b'A banner {"a": {"decision": "block"}} {"hookSpecificOutput": {"permissionDecision": "deny"}}',
    b'{"hookSpecificOutput": {"decision": {"behavior": "allow"}, "updatedToolOutput": {"content": ["a", {"b": 1}]}}}',
    b"plain words\r50%\x1b[K\n\0\xff",
]
FORM = ToolForm(ToolCall("c", "shell", "{}"), "Bash", {"command": "ls"})


def check(data):
    out, _, err = data.decode(errors="replace").partition("\0")
    for event in ("PreToolUse", "PermissionRequest", "PostToolUse", "UserPromptSubmit", "SessionStart"):
        hook = Hook(event, "", "true", None, 60, None, False, Path(), None)
        for code in (0, 1, 2, None):
            reply = read_reply(hook, Ran(code, out, err))
            assert msgspec.json.decode(msgspec.json.encode(reply), type=HookReply) == reply
            assert max(map(len, (reply.words, reply.context, reply.message))) < WORDS_LIMIT + 100
            if code == 2 and event not in ("SessionStart", "PermissionRequest"):
                assert reply.refuses
            if (reply.permission or reply.new_input) and not reply.refuses:
                assert (event in ("PreToolUse", "PermissionRequest"), code) == (True, 0)
            if reply.permission == "allow" and not reply.refuses:
                assert any(word in str(msgspec.json.decode(out.strip())) for word in ("allow", "approve"))
            if reply.new_input:
                assert "command" in msgspec.json.decode(FORM.our_arguments(reply.new_input))
