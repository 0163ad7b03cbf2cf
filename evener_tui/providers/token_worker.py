"""The process that runs tiktoken: a job as JSON on stdin, the counts on stdout."""

from __future__ import annotations

import json
import os
import signal
import sys
from pathlib import Path

import msgspec
import tiktoken

from evener_tui.system.safe_write import write_atomically

_LIFETIME_SECONDS = 60  # in case the parent dies before its own deadline


class Vocabulary(msgspec.Struct):
    """Stored by us, since tiktoken's own cache cannot be read without allowing a download."""

    pattern: str
    ranks: dict[bytes, int]


def _load(path: Path, may_download: bool) -> Vocabulary:
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=Vocabulary)
    except (FileNotFoundError, msgspec.DecodeError):
        if not may_download:
            raise
    from tiktoken_ext.openai_public import o200k_base  # type: ignore[import-untyped]

    os.environ["TIKTOKEN_CACHE_DIR"] = ""  # no second copy in the shared temporary folder
    published = o200k_base()
    vocabulary = Vocabulary(published["pat_str"], published["mergeable_ranks"])
    write_atomically(path, msgspec.msgpack.encode(vocabulary))
    return vocabulary


def main() -> None:
    signal.alarm(_LIFETIME_SECONDS)
    job = json.load(sys.stdin)
    vocabulary = _load(Path(job["path"]), job["may_download"])
    encoding = tiktoken.Encoding(
        "o200k_base", pat_str=vocabulary.pattern, mergeable_ranks=vocabulary.ranks, special_tokens={}
    )
    json.dump([len(encoding.encode_ordinary(text)) for text in job["texts"]], sys.stdout)


if __name__ == "__main__":
    main()
