"""A server's prompt is a command, and its resource an attached file. Each goes whole, or its input fails."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from evener_tui.extensions.catalog import Catalog
from evener_tui.extensions.commands.discovery import SlashCommand
from evener_tui.features.mcp.servers import Servers
from evener_tui.lazy_regex import lazy_regex
from evener_tui.problem import Problem
from evener_tui.protocol.catalog import CommandInfo, Expansion
from evener_tui.protocol.document import render_document
from evener_tui.protocol.events import Notice
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.protocol.items import CommandItem, FileItem, Items, selected, text_of
from evener_tui.protocol.messages import ModelInfo
from evener_tui.providers.model_facts import image_problem
from evener_tui.providers.tokens import estimate
from evener_tui.session.feature import Attachment
from evener_tui.session.instructions.attachments import with_secrets_hidden
from evener_tui.session.instructions.resolution import CommandUse, InputRefused, leading_slash
from evener_tui.text import counted, listed, one_line, printable

if TYPE_CHECKING:
    from evener_tui.features.mcp.sdk.connection import ServerConnection
    from evener_tui.features.mcp.server import Server
    from evener_tui.features.mcp.values import Content, ServedPrompt

_MENTION = lazy_regex(r"(?<![\w.])@([\w-]{1,128}):\S+")
_WORD = lazy_regex(r"""(?:([\w.-]+)=)?("[^"]*"(?!\S)|'[^']*'(?!\S)|\S+)""")


def with_prompts(catalog: Catalog, servers: Servers) -> Catalog:
    """A command of the user's keeps its name."""
    prompts = {each.name: _command(server, each) for server in servers for each in server.listing.prompts}
    return replace(catalog, commands=prompts | catalog.commands) if prompts else catalog


def _command(server: Server, prompt: ServedPrompt) -> SlashCommand:
    hint = printable(" ".join(each.name if each.required else f"[{each.name}]" for each in prompt.arguments))
    info = CommandInfo(prompt.name, prompt.description, hint, server.entry.scope, None, takes_arguments=bool(hint))
    return SlashCommand(info, Path(), "", 0, None, server=server.name)


async def catalog_for(items: Items, catalog: Catalog, servers: Servers) -> Catalog:
    """With the prompts, once the servers are there that `items` ask for. Such a name is never sent as prose."""
    typed = leading_slash(items)
    for name in [*selected(items, CommandItem), *(typed[:1] if typed else ())]:
        if not name.startswith("mcp__") or catalog.command_called(name) or catalog.skills_called(name):
            continue
        for server in [each for each in servers if name.startswith(f"mcp__{each.name}__")][-1:]:
            try:
                await server.connection()
            except Problem as error:
                raise InputRefused("source_missing", f"/{name} cannot be delivered. {error}") from None
        if not any(prompt.name == name for server in servers for prompt in server.listing.prompts):
            raise InputRefused("unknown_command", f"No MCP server has the prompt /{name}. /mcp lists their prompts.")
    return with_prompts(catalog, servers)


async def prompt_expansion(use: CommandUse, servers: Servers, model: ModelInfo) -> Expansion:
    name = use.command.info.name
    prompt = next((each for server in servers for each in server.listing.prompts if each.name == name), None)
    if prompt is None:
        raise InputRefused("source_missing", f"/{name} cannot be delivered: its server no longer offers it.")
    arguments, all_used = _arguments(prompt, use.arguments)
    if missing := [each.name for each in prompt.arguments if each.required and each.name not in arguments]:
        usage = f"Type it as /{name} {use.command.info.argument_hint}."
        raise InputRefused("missing_arguments", f"/{name} needs {printable(listed(missing))}. {usage}")
    content, instruction = await _fetched(
        Instruction("command", name, "turn"),
        servers,
        prompt.server,
        lambda link: link.prompt(prompt.own_name, arguments),
        model,
    )
    return Expansion(
        name, content.text, use.typed, instructions=(instruction,), with_typed_line=not all_used, images=content.images
    )


def _arguments(prompt: ServedPrompt, typed: str) -> tuple[dict[str, str], bool]:
    """Words fill the arguments in order, unless they are `name=value`, and the last takes all that is left.

    The flag is false if some words found no argument.
    """
    free, given = [each.name for each in prompt.arguments], {}
    words = list(_WORD.finditer(typed))
    for word in [each for each in words if each[1] in free]:
        if word[1] in free:
            given[word[1]] = _unquoted(word[2])
            free.remove(word[1])
            words.remove(word)
    for name in free[:-1]:
        if words:
            given[name] = _unquoted(words.pop(0)[0])
    if free and words:
        rest = typed[words[0].start() : words[-1].end()]
        is_unbroken = len(_WORD.findall(rest)) == len(words)  # so its spacing and lines can stay
        given[free[-1]] = _unquoted(rest) if not words[1:] else rest if is_unbroken else " ".join(w[0] for w in words)
    return given, bool(free or not words)


def _unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "\"'" else word


def resources_sent_as_text(items: Items, servers: Servers) -> list[Notice]:
    """A notice for each server of which the text names a resource that is not attached."""
    text, names = text_of(items), {server.name for server in servers}
    attached = tuple(f"@{item.name}" for item in items if isinstance(item, FileItem))
    mentions = islice(_MENTION.finditer(text) if names else (), 100)
    loose = {each[1]: each[0] for each in mentions if each[1] in names and not text.startswith(attached, each.start())}
    advice = "went as text, and was not read. To attach it, choose it in the @ menu, or pass --resource."
    return [Notice("sent_as_text", f"{one_line(each, 200)} {advice}") for each in loose.values()]


async def attach_resource(item: FileItem, servers: Servers, model: ModelInfo) -> Attachment:
    wanted = Instruction("file", item.name, "turn")
    if item.lines or item.content is not None:
        raise InputRefused("invalid_metadata", f"{printable(item.name)} is a resource, which is always read whole.")
    content, instruction = await _fetched(wanted, servers, item.server, lambda link: link.resource(item.path), model)
    return Attachment(instruction, render_document("file", {"name": item.name}, content.text), content.images)


async def _fetched(
    wanted: Instruction,
    servers: Servers,
    name: str,
    read: Callable[[ServerConnection], Awaitable[Content]],
    model: ModelInfo,
) -> tuple[Content, Instruction]:
    failure = f"{printable(wanted.label)} cannot be delivered."
    try:
        server = servers.named(name)
        content = await server.request(lambda link, _: read(link))
    except Problem as error:
        raise InputRefused("source_missing", f"{failure} {error}") from None
    if content.left_out:
        raise InputRefused("unreadable_source", f"{failure} It holds {listed(content.left_out)}, which no model takes.")
    if problem := next(filter(None, (image_problem(model, image) for image in content.images)), ""):
        raise InputRefused("image_too_large", f"{failure} {problem}")
    text, cut = with_secrets_hidden(content.text)
    instruction = Instruction(
        wanted.kind,
        wanted.name,
        wanted.lifetime,
        digest=digest_of("".join([content.text, *(image.data for image in content.images)])),
        tokens=estimate(text) + model.image_tokens * len(content.images),
        remark=f"with {counted(len(content.images), 'image')}"
        if content.images
        else ("it is empty" if not text.strip() else ""),
        cut=cut,
    )
    return content._replace(text=text), instruction
