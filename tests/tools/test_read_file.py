import base64
import os
import re
import tracemalloc

import pytest

from evener_tui.tools.read_file import IMAGE_LIMIT
from tests.support.documents import pdf
from tests.support.files import write
from tests.support.secrets import private_key, token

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
    assert "…\n2\tsecond\n3\tthird\n" in first.text
    assert rest.text == "2\tsecond\n3\tthird"


async def test_a_long_line_comes_in_parts_that_say_how_to_go_on(agent, project):
    line = "".join(f"var é{n}={n};" for n in range(3300))
    write(project / "a.min.js", line + "\n")
    text = (await agent("read_file", file_path="a.min.js")).text
    assert len(text.encode()) <= 10_000
    got = re.match(r"1\t(.*)…\n", text)[1]
    while last_note := re.search(r"offset (\d+), column (\d+)\.\]$", text):
        text = (await agent("read_file", file_path="a.min.js", offset=last_note[1], column=last_note[2])).text
        assert len(text.encode()) <= agent.output_limit
        got += re.match(r"1\t([^…]*)", text)[1]
    assert got == line
    assert "past the end" in (await agent("read_file", file_path="a.min.js", column=10**6)).text


async def test_a_cut_line_does_not_count_as_read_until_it_is_shown_whole(agent, project):
    write(project / "a", "one\n" + "x" * 20_000 + "\nthree\n")
    await agent("read_file", file_path="a")
    await agent("read_file", file_path="a", offset=2, column=15_000)
    assert "could destroy lines 2." in (await agent("write_file", file_path="a", content="")).text
    await agent("read_file", file_path="a", offset=2, column=1, limit=1)
    assert not (await agent("write_file", file_path="a", content="")).is_error


@pytest.mark.parametrize("start", [1990, (1 << 18) - 10])
async def test_no_cut_or_column_shows_a_part_of_a_secret(agent, project, monkeypatch, start):
    monkeypatch.setenv("API_TOKEN", secret := token(1))
    write(project / "a", "." * start + secret + "." * 9000)
    for column in (0, start - 5, start + 8):
        text = (await agent("read_file", file_path="a", column=column)).text
        assert not any(secret[at : at + 5] in text for at in range(len(secret) - 4))
    assert "[secret hidden: API_TOKEN]" in (await agent("read_file", file_path="a", column=start)).text


async def test_a_big_table_is_sampled_and_does_not_count_as_read(agent, project):
    write(project / "a.csv", "id,name\n" + "".join(f"{n},name {n}\n" for n in range(50_000)))
    text = (await agent("read_file", file_path="a.csv")).text
    assert len(text) < 1000
    assert text.startswith("1\tid,name\n2\t0,name 0\n")
    assert "50001\t49999,name 49999\n[A sample of 50,001 lines. For more, give offset 22 and a limit" in text
    assert "lines 22-49996" in (await agent("write_file", file_path="a.csv", content="")).text
    assert (await agent("read_file", file_path="a.csv", limit=500)).brief == "500 lines"
    write(project / "wide.tsv", ("cell\t" * 1000 + "\n") * 50)
    assert len((await agent("read_file", file_path="wide.tsv")).text) <= 10_000
    write(project / "small.csv", "a,b\n" * 300)
    assert (await agent("read_file", file_path="small.csv")).brief == "300 lines"


async def test_a_folder_is_listed(agent, project):
    for name in ("src/b.py", "src/.env", "src/pkg/a.py"):
        write(project / name, "")
    (project / "empty").mkdir()
    assert (await agent("read_file", file_path="src")).text == ".env\nb.py\npkg/"
    part = await agent("read_file", file_path="src/", offset=2, limit=1)
    assert part.text == "b.py\n[Names 2-2 of 3. Continue with offset 3.]"
    assert (await agent("read_file", file_path="empty")).text == "[empty is an empty folder.]"


async def test_a_pdf_comes_as_text_by_page(agent, project):
    write(project / "a.pdf", pdf("Net total: 12"))
    assert (await agent("read_file", file_path="a.pdf")).text == "1\t--- page 1 of 1 ---\n2\tNet total: 12"
    write(project / "b", pdf(*(f"page {n} " * 40 for n in range(1, 5)), ""))
    agent.output_limit = 1400
    first = (await agent("read_file", file_path="b")).text
    assert first.endswith("page 2\n[Continue with pages 3-5, and no offset.]")
    rest = (await agent("read_file", file_path="b", pages="3-5")).text
    assert re.findall(r"--- page (\d) of 5", rest) == ["3", "4", "5"]
    assert "may be a scan" in rest
    assert "has 5 pages" in (await agent("read_file", file_path="b", pages=6)).text
    assert "one page or a range" in (await agent("read_file", file_path="b", pages="5-3")).text
    assert "binary" in (await agent("write_file", file_path="b", content="")).text


async def test_a_pdf_that_cannot_be_read_names_the_cause(agent, project):
    write(project / "cut.pdf", pdf("text")[:200])
    write(project / "locked.pdf", pdf("text", password="pass"))
    assert "damaged" in (await agent("read_file", file_path="cut.pdf")).text
    assert "needs a password" in (await agent("read_file", file_path="locked.pdf")).text


async def test_a_key_in_a_pdf_is_hidden_on_every_page(agent, project):
    text, body = private_key(1)
    lines = text.split("\n")
    write(project / "a.pdf", pdf("\n".join(lines[:5]), "\n".join(lines[5:])))
    shown = (await agent("read_file", file_path="a.pdf", pages="2")).text
    assert "secret hidden" in shown
    assert not any(line in shown for line in body)


@pytest.mark.parametrize(
    ("head", "encoding"),
    [
        ("\ufeffLog", "utf-16-le"),
        ("\ufeffLog", "utf-16-be"),
        ('<?xml version="1.0" encoding="windows-1251"?>', "cp1251"),
        ("# -*- coding: koi8-r -*-", "koi8-r"),
        ("<html><meta charset=shift_jis>", "shift_jis"),
        ("# coding: latin-1", "utf-8"),
    ],
)
async def test_text_is_read_searched_and_changed_in_the_encoding_that_it_declares(agent, project, head, encoding):
    path = write(project / "a", f"{head}\r\nПривет\r\n".encode(encoding))
    assert (await agent("read_file", file_path="a")).text == f"1\t{head.lstrip(chr(0xFEFF))}\n2\tПривет"
    assert (await agent("grep", pattern="Прив")).text == "a\n2:Привет"
    assert "+Пока" in (await agent("edit_file", file_path="a", old_string="Привет", new_string="Пока")).diff
    assert path.read_bytes() == f"{head}\r\nПока\r\n".encode(encoding)
    await agent("write_file", file_path="a", content=f"{head.lstrip(chr(0xFEFF))}\nДа\n")
    assert path.read_bytes() == f"{head}\r\nДа\r\n".encode(encoding)


async def test_reading_and_editing_agree_on_an_encoding_that_shows_only_late(agent, project):
    path = write(project / "a.py", "# coding: latin-1\n" + "x = 1\n" * 1500 + "é\n")
    assert (await agent("read_file", file_path="a.py", offset=1502)).text == "1502\té"
    await agent("edit_file", file_path="a.py", old_string="é", new_string="è")
    assert path.read_text().endswith("è\n")


async def test_a_character_that_the_encoding_lacks_is_refused(agent, project):
    path = write(project / "a.py", before := b"# coding: latin-1\nprice = '5 \xa3'\n")
    assert "has no '\\u20ac'" in (await agent("edit_file", file_path="a.py", old_string="£", new_string="€")).text
    assert path.read_bytes() == before


async def test_secrets_in_utf_16_are_found_hidden_and_kept(agent, project):
    path = write(project / ".env", f"API_TOKEN={token(2)}\r\nPORT=1\r\n".encode("utf-16"))
    assert (await agent("grep", pattern=token(2)[:6])).brief == "0 matches"
    assert (await agent("read_file", file_path=".env")).text == "1\tAPI_TOKEN=[secret hidden: API_TOKEN]\n2\tPORT=1"
    await agent("write_file", file_path=".env", content="API_TOKEN=[secret hidden: API_TOKEN]\n")
    assert path.read_bytes() == f"API_TOKEN={token(2)}\r\n".encode("utf-16")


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
