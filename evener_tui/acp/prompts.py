"""From the blocks of an editor's prompt to the items of an input."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from evener_tui.acp import params
from evener_tui.config.folders import project_levels
from evener_tui.config.secrets import find_secrets, find_secrets_in, find_secrets_in_text, hide
from evener_tui.problem import Problem
from evener_tui.protocol.images import IMAGE_LIMIT, media_type_of
from evener_tui.protocol.items import FileItem, ImageItem, Items, TextItem
from evener_tui.system.files import Unreadable, decode_text, read_bytes
from evener_tui.text import one_line

# Some editors do not escape a path, so `#` and `?` end it only where lines or a symbol follow.
_FILE_URI = re.compile(r"file://(?:localhost)?(/.*?)(?:\?(?:symbol|column)=[^#]*)?(?:#L(\d{1,9})(?:[:-]L?(\d{1,9}))?)?")
_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class PromptReader:
    def __init__(self, folder: str, host: str) -> None:
        """A file in `folder`, which is on this machine, goes by its path from the session's directory."""
        self._folder, self._host = folder, host
        self.remarks: list[str] = []  # on what went only by name

    def items(self, blocks: Sequence[params.PromptBlock]) -> Items:
        """Blocks. Raises `Problem` if a part cannot be delivered, and then nothing is to be sent."""
        typed = "".join(each.text for each in blocks if isinstance(each, params.TextBlock))
        text, attached, follows_text = "", [], False
        for block in blocks:
            if isinstance(block, params.TextBlock):
                text += f"\n{block.text}" if follows_text else block.text
            else:
                name, item = self._attachment(block)
                attached += [item] if item else []
                # Editors cut a mention out of the sentence, so its name goes back. But a `/name` must stay first.
                hides_slash = item and not text.strip() and typed.lstrip().startswith("/")
                if name and f"@{name}" not in typed and not hides_slash:
                    text += f" {name}" if text[-1:].strip() else name
            follows_text = isinstance(block, params.TextBlock)
        if text.lstrip().startswith("/"):
            text = text.lstrip()
        return (TextItem(text), *attached) if text.strip() else tuple(attached)

    def _attachment(self, block: params.PromptBlock) -> tuple[str, FileItem | ImageItem | None]:
        """What stands for it in the text, and what goes beside the text."""
        match block:
            case params.ImageBlock():
                return "", _image(block.data, self._file(block.uri).name if block.uri else "")
            case params.ResourceBlock(resource=resource):
                name = self._file(resource.uri).name
                if resource.blob is not None and media_type_of(resource.blob):
                    return name, _image(resource.blob, name)
                text = _text_in(resource.blob, name) if resource.text is None else resource.text
                return name, FileItem(name, content=self._without_secrets(resource.uri, text))
            case params.LinkBlock():
                return self._linked(block.uri)
        raise Problem("Audio cannot be delivered. Send its words as text.")

    def _without_secrets(self, uri: str, text: str) -> str:
        """The session may not know them: it may be on another machine, and the text may never have been saved."""
        if self._host:
            find_secrets(project_levels(Path(self._folder))[0])
        if found := _FILE_URI.fullmatch(uri):
            find_secrets_in(Path(unquote(found[1])))
        find_secrets_in_text(os.path.basename(self._file(uri).path), text)
        return hide(text)

    def _linked(self, uri: str) -> tuple[str, FileItem | ImageItem | None]:
        found, file = _FILE_URI.fullmatch(uri), self._file(uri)
        if found is None or os.path.isdir(path := unquote(found[1])):
            name = file.name if found else uri
            self.remarks.append(f"{one_line(name, 200)} is not a file, so only its name went to the model.")
            return name, None
        if path.lower().endswith(_IMAGE_ENDINGS):
            try:
                return file.name, _image(read_bytes(Path(path), IMAGE_LIMIT), file.name)
            except FileNotFoundError:
                raise Problem(f"The image {file.name} does not exist.") from None
            except Unreadable as error:
                raise Problem(f"The image {file.name} {error}.") from None
        if self._host and os.path.isabs(file.path):
            raise Problem(f"{path} is on this machine, outside the editor's folder, so {self._host} cannot read it.")
        return file.name, file

    def _file(self, uri: str) -> FileItem:
        if not (found := _FILE_URI.fullmatch(uri)):
            return FileItem(one_line(uri, 1000) or "attachment")
        path = Path(os.path.normpath(unquote(found[1])))
        name = str(path.relative_to(self._folder) if self._folder and path.is_relative_to(self._folder) else path)
        lines = (max(1, int(found[2])), max(1, int(found[3] or found[2]))) if found[2] else None
        return FileItem(f"./{name}" if name.startswith("~") else name, lines)


def _image(data: bytes, name: str) -> ImageItem:
    if (media_type := media_type_of(data)) is None:
        raise Problem(f"{name or 'The image'} is not a PNG, JPEG, GIF or WebP image.")
    return ImageItem(media_type, base64.b64encode(data).decode(), name)


def _text_in(blob: bytes | None, name: str) -> str:
    if blob is None or b"\0" in blob:
        raise Problem(f"The attached file {name} is neither UTF-8 text nor an image. Name it in your message instead.")
    try:
        return decode_text(blob)
    except Unreadable as error:
        raise Problem(f"The attached file {name} {error}.") from None
