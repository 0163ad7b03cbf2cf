import os
import re
import resource
import stat
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evener_tui.tools.files.diffs import unified_diff
from tests.support.files import write

pytestmark = pytest.mark.anyio


@pytest.fixture
def edit(agent):
    return lambda old, new, **more: agent("edit_file", file_path="a", old_string=old, new_string=new, **more)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc"),
        (b"a\r\nb\r\n", "a", "x\ny", b"x\r\ny\r\nb\r\n"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "x\r\ny", b"x\r\ny\r\n"),
        (b"a\r\nb\r\nc\nd\r\n", "c\nd", "x\ny", b"a\r\nb\r\nx\ny\r\n"),
        (b"\xef\xbb\xbfa\n", "a", "é", b"\xef\xbb\xbf\xc3\xa9\n"),
        (b"caf\xe9 = 1\n", "= 1", "= 2", b"caf\xe9 = 2\n"),
        (b"f(a.*)\n", "(a.*)", r"\1\g<0>$&", b"f\\1\\g<0>$&\n"),
    ],
)
async def test_an_edit_changes_no_other_byte(edit, project, before, old, new, after):
    path = write(project / "a", before)
    assert not (await edit(old, new)).is_error
    assert path.read_bytes() == after


async def test_an_edit_reports_its_diff(edit, project):
    write(project / "a", "one\ntwo\n")
    result = await edit("two", "2\n3")
    assert result.diff == "--- a/a\n+++ b/a\n@@ -1,2 +1,3 @@\n one\n-two\n+2\n+3\n"
    assert result.brief == "+2 -1"


_LINES = st.lists(st.sampled_from(["a\n", "b\n", "-- c\n"]), max_size=12)


@given(_LINES, _LINES, _LINES, _LINES)
def test_a_diff_turns_the_old_text_into_the_new(head, removed, added, tail):
    old, new = head + removed + tail, head + added + tail
    diff = unified_diff("f", "".join(old).encode(), "".join(new).encode())
    built, used = [], 0
    for line in diff.text.splitlines(keepends=True)[2:]:
        if header := re.match(r"@@ -(\d+)(,0 )?", line):
            start = int(header[1]) - (not header[2])
            built, used = built + old[used:start], start
            continue
        if line[0] != "+":
            assert old[used] == line[1:]
            used += 1
        if line[0] != "-":
            built.append(line[1:])
    assert built + old[used:] == new
    assert diff.added - diff.removed == len(new) - len(old)


async def test_an_added_block_is_shown_where_it_was_put_though_it_ends_like_the_one_before(edit, project):
    write(project / "a", "first(() => {\n  one();\n  end();\n});\n\nlast(() => {\n});\n")
    result = await edit("last(", "added(() => {\n  end();\n});\n\nlast(")
    assert result.diff.endswith("   end();\n });\n \n+added(() => {\n+  end();\n+});\n+\n last(() => {\n });\n")


async def test_mode_and_links_are_kept(edit, project):
    target = write(project / "target", "one\n")
    target.chmod(0o750)
    (project / "a").symlink_to("target")
    await edit("one", "a longer line")
    assert (project / "a").is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o750
    os.link(target, project / "twin")
    await edit("a longer line", "two")
    assert (project / "twin").read_text() == target.read_text() == "two\n"


@pytest.mark.parametrize("hard_linked", [False, True])
async def test_a_write_that_fails_half_way_leaves_the_file_as_it_was(edit, project, hard_linked):
    path = write(project / "a", "one\n")
    if hard_linked:
        os.link(path, project.parent / "twin")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        result = await edit("one", "x" * 2_000_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.text == "a cannot be written: File too large."
    assert path.read_text() == "one\n"
    assert os.listdir(project) == ["a"]


async def test_a_file_that_changed_since_it_was_read_must_be_read_again(agent, edit, project):
    path = write(project / "a", "one\ntwo\n")
    await agent("read_file", file_path="a", limit=1)
    path.write_text("one\nTWO\n")
    assert "changed since you read it" in (await edit("one", "1")).text
    assert (await agent("write_file", file_path="a", content="")).is_error
    await agent("read_file", file_path="a")
    path.touch()
    await edit("one", "1")
    await edit("TWO", "2")
    assert path.read_text() == "1\n2\n"


async def test_an_ambiguous_match_lists_its_lines(edit, project):
    path = write(project / "a", "x\ny\nx\naaa\n")
    assert "2 times in a, at lines 1, 3" in (await edit("x", "z")).text
    assert "2 times" in (await edit("aa", "b")).text
    assert "2 replacements" in (await edit("x", "z", replace_all=True)).text
    assert path.read_text() == "z\ny\nz\naaa\n"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("if ready:\n    start(3)", "x", "only in whitespace:\n2\t\tif ready:\n3\t\t\tstart(3)"),
        ("2\t\tif ready:", "x", "line numbers"),
        ("begin(3)\nstart(4)", "start(3)", "made already"),
        ("if raedy:", "x", "closest text is:\n2\t\tif ready:"),
        ("zzzzqqq", "x", "Nothing there is close"),
        ("\n\n\n", "x", "Nothing there is close"),
        ("", "x", "write_file"),
        ("ready", "ready", "the same"),
    ],
)
async def test_a_missed_match_is_explained(edit, project, old, new, said):
    write(project / "a", "def f():\n\tif ready:\n\t\tstart(3)\n")
    result = await edit(old, new)
    assert result.is_error
    assert said in result.text


@pytest.mark.parametrize(
    ("content", "mode", "said"),
    [
        (b"one \xe9", 0o644, "not UTF-8"),
        ("one".encode("utf-16") + b"\0", 0o644, "would damage"),
        (b"one", 0o444, "read-only"),
        (b"one" + b" " * (8 << 20), 0o644, "8 MiB"),
    ],
    ids=["latin-1", "broken utf-16", "read-only", "huge"],
)
async def test_a_file_that_would_be_damaged_is_left_alone(agent, edit, project, content, mode, said):
    path = write(project / "a", content)
    path.chmod(mode)
    assert said in (await edit("one", "é")).text
    assert said in (await agent("write_file", file_path="a", content="é")).text
    assert path.read_bytes() == content


async def test_only_regular_files_are_written(agent, edit, project):
    assert "does not exist" in (await edit("x", "y")).text
    os.mkfifo(project / "pipe")
    for path in ("pipe", ".", "new/", "pipe/inner"):
        assert (await agent("write_file", file_path=path, content="x")).is_error
    assert os.listdir(project) == ["pipe"]


async def test_replacing_a_file_keeps_its_bom_and_line_ends(agent, project):
    path = write(project / "a", "\ufeffone\r\n")
    await agent("read_file", file_path="a")
    await agent("write_file", file_path="a", content="x\ny\n")
    assert path.read_bytes() == b"\xef\xbb\xbfx\r\ny\r\n"
    assert (await agent("write_file", file_path="a", content="x\ny\n")).brief == "unchanged"


async def test_a_new_file_is_made_like_any_other(agent, project):
    await agent("write_file", file_path="new/deep/empty", content="")
    made = (project / "new/deep/empty").stat()
    assert (made.st_size, made.st_mode) == (0, write(project / "other", "").stat().st_mode)


async def test_a_file_is_replaced_only_once_the_model_knows_it(agent, project):
    path = write(project / "a", "mine\n")
    assert "you have not read it" in (await agent("write_file", file_path="a", content="one")).text
    assert path.read_text() == "mine\n"
    await agent("read_file", file_path="a")
    write(project / "empty", "")
    for name in ("a", "empty", "new"):
        for content in ("one", "two"):
            await agent("write_file", file_path=name, content=content)
            assert (project / name).read_text() == content


async def test_a_file_is_replaced_only_once_all_of_it_has_been_read(agent, project):
    path = write(project / "a", "line\n" * 100)
    await agent("read_file", file_path="a", limit=10)
    await agent("read_file", file_path="a", offset=51)
    assert "lines 11-50" in (await agent("write_file", file_path="a", content="new\n")).text
    await agent("read_file", file_path="a", offset=11, limit=40)
    await agent("write_file", file_path="a", content="new\n")
    assert path.read_text() == "new\n"


async def test_an_edit_does_not_count_as_reading_the_rest(agent, project):
    path = write(project / "a", "first\n" + "line\n" * 99)
    await agent("edit_file", file_path="a", old_string="first", new_string="1st")
    assert "lines 1-100" in (await agent("write_file", file_path="a", content="new\n")).text
    assert path.read_text() == "1st\n" + "line\n" * 99


@pytest.mark.parametrize(
    "change",
    [{"tool": "write_file", "content": "new"}, {"tool": "edit_file", "old_string": "old", "new_string": "new"}],
)
async def test_an_access_control_list_is_kept(agent, project, change):
    path, name, nobody = write(project / "a", "old"), "system.posix_acl_access", 0xFFFFFFFF
    entries = ((1, 6, nobody), (2, 6, 12345), (4, 4, nobody), (16, 6, nobody), (32, 4, nobody))  # u:12345:rw
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *each) for each in entries)
    try:
        os.setxattr(path, name, acl)
    except (AttributeError, OSError):
        pytest.skip("this file system has no POSIX ACLs")
    await agent("read_file", file_path="a")
    await agent(file_path="a", **change)
    assert (path.read_text(), os.getxattr(path, name)) == ("new", acl)
