"""The images that every protocol takes."""

from __future__ import annotations

import re
from typing import Literal

IMAGE_LIMIT = 20 << 20

MediaType = Literal["image/png", "image/jpeg", "image/gif", "image/webp"]

_SIGNATURES: dict[MediaType, bytes] = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def media_type_of(data: bytes) -> MediaType | None:
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, data)), None)
