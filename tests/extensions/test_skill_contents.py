import hashlib
import os

import pytest

from evener_tui.extensions.skills.contents import MOST_BYTES, MOST_FILES, SkillTooLarge, list_contents
from tests.support.files import write


def test_files_are_listed_in_order_without_what_tools_make(tmp_path):
    for name in ("SKILL.md", "scripts/run.sh", "scripts/__pycache__/a.pyc", ".git/config", ".DS_Store"):
        write(tmp_path / "skill" / name, "text")
    (tmp_path / "skill/scripts/run.sh").chmod(0o700)
    contents = list_contents(tmp_path / "skill")
    assert [(file.name, file.runnable) for file in contents.files] == [("SKILL.md", False), ("scripts/run.sh", True)]
    assert contents.files[0].digest() == hashlib.sha256(b"text").hexdigest()
    assert contents.ignored == [".DS_Store", ".git", "scripts/__pycache__"]


def test_only_links_that_stay_inside_are_followed(tmp_path):
    skill = tmp_path / "skill"
    for path in (skill / "docs/a.md", skill / ".git/config", tmp_path / "private"):
        write(path, "text")
    bad = {"out": "../private", "up": "..", "git": ".git/config", "docs/loop": "..", "self": "self", "gone": "nothing"}
    for name, target in {**bad, "b.md": "docs/a.md"}.items():
        (skill / name).symlink_to(target)
    os.mkfifo(skill / "pipe")
    (tmp_path / "linked").symlink_to(skill)
    contents = list_contents(tmp_path / "linked")
    assert [file.name for file in contents.files] == ["b.md", "docs/a.md"]
    assert set(contents.left_out) == {*bad, "pipe"}


def test_too_many_files_are_refused(tmp_path):
    (skill := tmp_path / "skill").mkdir()
    for number in range(MOST_FILES):
        (skill / str(number)).touch()
    assert len(list_contents(skill).files) == MOST_FILES
    (skill / "more").touch()
    with pytest.raises(SkillTooLarge, match="over 2,000 files"):
        list_contents(skill)


def test_too_many_bytes_are_refused(tmp_path):
    write(tmp_path / "skill/big", "")
    os.truncate(tmp_path / "skill/big", MOST_BYTES + 1)
    with pytest.raises(SkillTooLarge, match="big one is over 50 MB"):
        list_contents(tmp_path / "skill", "big one")
