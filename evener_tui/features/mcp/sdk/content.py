"""The SDK's results as `Content`."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

import mcp_types as types

from evener_tui.features.mcp.values import Content
from evener_tui.protocol.images import IMAGE_LIMIT, media_type_of
from evener_tui.protocol.messages import Image
from evener_tui.text import counted, one_line

_IMAGES = 10  # in one answer


def of_result(result: types.CallToolResult) -> Content:
    parts = list(map(_of_block, result.content))
    structured, text = result.structured_content, _joined(parts).text
    if structured is not None and not _is_repeated(structured, text):
        parts.append(Content(json.dumps(structured, ensure_ascii=False)))
    return _joined(parts)._replace(is_error=result.is_error)


def of_prompt(result: types.GetPromptResult) -> Content:
    """A prompt that is a dialogue says who speaks."""
    is_dialogue = any(message.role != "user" for message in result.messages)
    parts = []
    for message in result.messages:
        if is_dialogue:
            parts.append(Content(f"[{message.role}]"))
        parts.append(_of_block(message.content))
    return _joined(parts)


def of_resource(result: types.ReadResourceResult) -> Content:
    several = len(result.contents) > 1
    return _joined(_of_contents(each, named=several) for each in result.contents)


def _joined(parts: Iterable[Content]) -> Content:
    parts = list(parts)
    images = tuple(image for part in parts for image in part.images)
    left_out = tuple(each for part in parts for each in part.left_out)
    sizes = accumulate(len(image.data) * 3 // 4 for image in images[:_IMAGES])
    kept = sum(size <= IMAGE_LIMIT + 2 for size in sizes)  # or no client could be sent the result
    if extra := len(images) - kept:
        left_out += (f"{counted(extra, 'image')} past the limit of {_IMAGES}, or of {IMAGE_LIMIT >> 20} MiB together",)
    return Content("\n".join(part.text for part in parts if part.text), images[:kept], left_out)


def _of_block(block: types.ContentBlock) -> Content:
    match block:
        case types.TextContent():
            return Content(block.text)
        case types.ImageContent():
            return _of_data(block.data, block.mime_type)
        case types.EmbeddedResource():
            return _of_contents(block.resource, named=True)
        case types.ResourceLink():
            return Content(" ".join(filter(None, [f"[Resource {block.uri}]", block.name, block.description])))
    return Content("", left_out=(f"audio ({one_line(block.mime_type, 60)})",))


def _of_contents(contents: types.TextResourceContents | types.BlobResourceContents, *, named: bool) -> Content:
    if isinstance(contents, types.TextResourceContents):
        found = Content(contents.text)
    else:
        found = _of_data(contents.blob, contents.mime_type)
    return _joined([Content(f"[Resource {contents.uri}]" if named else ""), found])


def _of_data(encoded: str, claimed_type: str | None) -> Content:
    """The bytes decide what it is: a provider refuses an image whose type is wrong, and with it every later request."""
    kind = one_line(claimed_type or "no type", 60)
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        return Content("", left_out=(f"damaged data ({kind})",))
    if (media_type := media_type_of(data)) and len(data) <= IMAGE_LIMIT:
        return Content("", (Image(media_type, base64.b64encode(data).decode()),))
    with suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return Content(data.decode())
    return Content("", left_out=(f"binary data ({kind}, {len(data):,} bytes)",))


def _is_repeated(structured: Any, text: str) -> bool:
    """Most servers put the same into both forms, which would double its cost."""
    with suppress(ValueError, RecursionError):
        if json.loads(text) == structured:
            return True
    is_wrapper = isinstance(structured, dict) and len(structured) == 1  # such as {"result": ...}
    at = 0
    for leaf in _leaves(structured) if is_wrapper else ():  # in order, so that one pass over the text is enough
        if (at := text.find(leaf, at)) < 0:
            return False
        at += len(leaf)
    return at > 0


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield value if isinstance(value, str) else json.dumps(value)
