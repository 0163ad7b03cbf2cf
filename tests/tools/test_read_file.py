import base64
import os
import re
import tracemalloc

import pytest

from evener_tui.tools.read_file import IMAGE_LIMIT
from tests.support.files import write

pytestmark = pytest.mark.anyio

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


async def test_lines_are_numbered_without_bom_or_carriage_returns(agent, project):
    write(project / "a", "\ufeffone\r\ntwo\x0c\u2028more\r\n\r\nlast")
    result = await agent("read_file", file_path="a")
    assert (result.text, result.brief) == ("1\tone\n2\ttwo\x0c\u2028more\n3\t\n4\tlast", "4 lines")


async def test_a_page_says_how_to_continue(agent, project):
    write(project / "a", "a\nb\nc\nd\n")
    result = await agent("read_file", file_path="a", offset=2, limit=2)
    assert result.text == "2\tb\n3\tc\n[Lines 2-3 of 4. Continue with offset 4.]"
    assert (await agent("read_file", file_path="a", offset=3, limit=2)).text == "3\tc\n4\td"
    for offset in (5, 99):
        assert "past the end: a has 4 lines" in (await agent("read_file", file_path="a", offset=offset)).text


async def test_following_the_pages_gives_every_line_once(agent, project):
    lines = [f"{n} " + "東" * (n % 40) for n in range(300)]
    write(project / "a", "\n".join(lines))
    agent.output_limit, offset, got = 1000, 1, []
    while offset:
        text = (await agent("read_file", file_path="a", offset=offset)).text
        assert len(text.encode()) <= 1000
        got += re.findall(r"(?m)^\d+\t(.*)", text)
        offset = sum(map(int, re.findall(r"offset (\d+)", text)))
    assert got == lines


async def test_a_huge_file_with_a_huge_line_is_read_in_little_memory(agent, project):
    write(project / "a", b"x" * 30_000_000 + b"\nsecond\nthird\n")
    tracemalloc.start()
    first = await agent("read_file", file_path="a")
    rest = await agent("read_file", file_path="a", offset=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6_000_000
    assert len(first.text) <= agent.output_limit
    assert "Line 1 is cut" in first.text
    assert "Continue with offset 2" in first.text
    assert rest.text == "2\tsecond\n3\tthird"


async def test_an_image_is_known_by_its_content(agent, project):
    write(project / "shot.txt", PNG)
    (image,) = (await agent("read_file", file_path="shot.txt")).images
    assert (image.media_type, base64.b64decode(image.data)) == ("image/png", PNG)
    os.truncate(project / "shot.txt", IMAGE_LIMIT + 1)
    assert "20 MiB" in (await agent("read_file", file_path="shot.txt")).text


async def test_an_empty_file_and_foreign_bytes_are_pointed_out(agent, project):
    write(project / "empty", "")
    write(project / "latin", b"caf\xe9\n")
    assert (await agent("read_file", file_path="empty")).text == "[empty is empty.]"
    assert "not UTF-8" in (await agent("read_file", file_path="latin")).text


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("blob", "binary"),
        ("pipe", "not a regular file"),
        ("/dev/zero", "not a regular file"),
        (".", "is a folder"),
        ("/", "is a folder"),
        ("blobb", "Its folder has: blob"),
        ("no/such", "does not exist"),
        ("blob/inner", "Not a directory"),
        ("loop", "cannot be read"),
        ("a\0b", "NUL"),
        ("x" * 300, "too long"),
    ],
    ids=lambda value: repr(value[:20]),
)
async def test_what_cannot_be_read_is_explained(agent, project, path, said):
    write(project / "blob", b"\x7fELF\0\0")
    os.mkfifo(project / "pipe")
    (project / "loop").symlink_to("loop")
    result = await agent("read_file", file_path=path)
    assert result.is_error
    assert said in result.text
