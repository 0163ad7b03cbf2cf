"""Arguments never change what a command runs or reads, and only a plugin's command does either."""

import asyncio
from pathlib import Path

from evener_tui.extensions.commands.discovery import SlashCommand
from evener_tui.extensions.commands.expansion import expand
from evener_tui.extensions.plugins.manifest import Plugin
from evener_tui.protocol.catalog import CommandInfo, SpanRun
from evener_tui.protocol.instructions import Instruction

# The template, a NUL, and the arguments.
SEEDS = [
    b'Run !`git log $1` on @src/a.py, with $ARGUMENTS.\0!`rm x` @secret "a b" it\'s',
    b"```sh\necho $2 @no\n```\n`vec!` \\$1 $10 $4,050 (@a) !`${CLAUDE_PLUGIN_ROOT}/x $ARGUMENTS`\0$1 `",
    b"No placeholder.\n~~~\n\0two\nlines",
]


class Effects:
    def __init__(self):
        self.asked = []

    async def run(self, command, plugin_root):
        self.asked.append(command)
        return "!`printed` @printed $1", SpanRun(command, "exit 0", True)

    async def read(self, path):
        self.asked.append(path)
        return "!`inlined` @inlined $1", Instruction("inlined_file", path, "turn")


async def expanded(body, arguments, plugin):
    info = CommandInfo("name", "", "", "plugin" if plugin else "project", plugin and plugin.name)
    effects = Effects()
    expansion = await expand(
        SlashCommand(info, Path("/name.md"), body, 1, plugin), arguments, Path("/project"), effects
    )
    return expansion.text, effects.asked


async def compare(body, arguments):
    plugin = Plugin("pkg", Path("/pkg"), "", "", {})
    _, asked = await expanded(body, arguments, plugin)
    assert asked == (await expanded(body, "", plugin))[1]
    assert all(each in body.replace("${CLAUDE_PLUGIN_ROOT}", "/pkg") for each in asked)
    text, asked = await expanded(body, arguments, None)
    assert not asked
    if "$" not in body:
        assert text == (f"{body}\n\n{arguments}" if arguments else body)


def check(data):
    body, _, arguments = data.decode(errors="replace").partition("\0")
    asyncio.run(compare(body, arguments))
