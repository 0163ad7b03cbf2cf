"""A program that prints, as JSON, the number of pages of the PDF on its input and the text of some.

Arguments: its seconds, the first and the last page, and the characters after which it need not go on.
On failure, the last line of its errors is the reason.
"""

from __future__ import annotations

import io
import json
import logging
import signal
import sys

from pypdf import PdfReader
from pypdf.errors import FileNotDecryptedError


def _main(seconds: int, first: int, last: int, enough: int) -> None:
    signal.alarm(seconds)
    logging.disable()
    texts: dict[int, str] = {}
    try:
        pages = PdfReader(io.BytesIO(sys.stdin.buffer.read())).pages
        # A private key is known by its first line, which may be on the page before.
        for number in range(max(1, first - 1), min(last, len(pages)) + 1):
            texts[number] = pages[number - 1].extract_text().encode(errors="replace").decode()
            if number >= first and (enough := enough - len(texts[number])) < 0:
                break
    except FileNotDecryptedError:
        sys.exit("it needs a password")
    except Exception:  # pypdf raises all kinds, and their messages may quote the file
        sys.exit("it is damaged, or in a form that is not supported")
    json.dump([len(pages), texts], sys.stdout)


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
