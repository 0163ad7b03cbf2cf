"""A command's output, kept within a limit."""

from __future__ import annotations

import codecs
from contextlib import suppress

from evener_tui.config.secrets import hide, known_secrets
from evener_tui.lazy_regex import lazy_regex
from evener_tui.sandbox.output_files import OutputFile
from evener_tui.system.secret_patterns import LONGEST_KEY_BLOCK, open_key_block

_ESCAPE = lazy_regex(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_TO_LINE_START = lazy_regex(r"\x1b\[[01]?G")
_RECENT = 64 << 10  # bytes
_LONGEST_LINE = 64 << 10  # characters: of a longer one, only the end waits for its newline
_HELD_BACK = LONGEST_KEY_BLOCK  # characters: no secret is longer


def final_text(output: str) -> str:
    """Without colours and other escape sequences, and with each line as it was last drawn."""
    if "\x1b" in output:
        output = _ESCAPE.sub("", _TO_LINE_START.sub("\r", output))
    if "\r" in output:
        output = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))
    return output


class HeadAndTail:
    """The two ends of a stream of any length."""

    def __init__(self, limit: int) -> None:
        self._half = max(1, limit // 2)
        self._head = bytearray()
        self._tail = bytearray()
        self._left_out = 0

    def add(self, data: bytes) -> None:
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        self._left_out += max(0, len(self._tail) - self._half)
        del self._tail[: -self._half]

    @property
    def cut(self) -> bool:
        return self._left_out > 0

    def text(self) -> str:
        if not self.cut:
            return (self._head + self._tail).decode(errors="replace")
        marker = f"\n[… {self._left_out:,} bytes left out …]\n"
        return self._head.decode(errors="replace") + marker + self._tail.decode(errors="replace")


class Output:
    """A stream of any length as plain text without secrets, in little memory. `file` gets it if it is long.

    Text is taken a line at a time and before anything is cut, so neither a chunk's end nor a cut can split one.
    """

    def __init__(self, limit: int, file: OutputFile | None) -> None:
        self._limit, self.file = limit, file
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._open_line = ""  # as it was written: it may yet be redrawn. A private key counts as one line.
        self._open_line_read = ""
        self._unread = HeadAndTail(limit)
        self._recent = bytearray()
        self.size = 0  # bytes, of all but the open line

    def add(self, data: bytes) -> None:
        lines, newline, line = (self._open_line + self._decoder.decode(data)).rpartition("\n")
        open_key = open_key_block(lines + newline)
        self._keep(self._cleaned((lines + newline).removesuffix(open_key)))
        line = open_key + line
        if len(line) > _LONGEST_LINE:
            line = self._cleaned(line) + ("\r" if line.endswith("\r") else "")
            self._keep(line[:-_HELD_BACK])
            line = line[-_HELD_BACK:]
        self._open_line = line

    def close(self) -> None:
        self._keep(self._cleaned(self._open_line + self._decoder.decode(b"", final=True)))
        self._open_line = ""
        if self.file:
            self.file.close()

    def read(self) -> tuple[str, bool]:
        """What is new since the last read, and whether its middle is left out. A line that has grown comes again."""
        unread, self._unread = self._unread, HeadAndTail(self._limit)
        line = self._open_line_so_far()
        if line != self._open_line_read:
            unread.add(line.encode())
        self._open_line_read = line
        return unread.text(), unread.cut

    def latest(self, size: int = _RECENT) -> str:
        return (self._recent[-size:].decode(errors="ignore") + self._open_line_so_far())[-size:]

    def since(self, size: int) -> str:
        """What came after it had that `size`, as far as that is still known. Reading it takes nothing from `read`."""
        wanted = self.size - size
        data = bytes(self._recent[-wanted:]) if wanted else b""
        if wanted > len(data) and self.file and self.file.path:
            with suppress(OSError):
                data = self.file.path.read_bytes()[-wanted:]
        return data.decode(errors="ignore") + self._open_line_so_far()

    def _cleaned(self, text: str) -> str:
        return hide(final_text(text))

    def _open_line_so_far(self) -> str:
        """Less an ending that the next chunk may turn into a secret."""
        line = final_text(self._open_line)
        line = line.removesuffix(open_key_block(line))
        return line and known_secrets(line).hide_unfinished(line)

    def _keep(self, text: str) -> None:
        if data := text.encode():
            self.size += len(data)
            self._open_line_read = ""
            self._unread.add(data)
            self._recent += data
            del self._recent[:-_RECENT]
            if self.file:
                self.file.add(data)
