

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
    "change", [{"tool": "write_file", "content": "new"}, {"tool": "edit_file", "old_string": "old", "new_string": "new"}]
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
