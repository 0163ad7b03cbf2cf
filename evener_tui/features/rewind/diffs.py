"""What a turn or a whole session changed, for reading and as a patch. It blocks."""

from __future__ import annotations

import re

from evener_tui.changes.contents import Contents
from evener_tui.changes.patch import Patch, make_patch
from evener_tui.changes.project import Project
from evener_tui.changes.versions import name_of
from evener_tui.config.secrets import hide
from evener_tui.features.rewind.planning import recordings_from
from evener_tui.features.rewind.timeline import Timeline
from evener_tui.protocol.changes import Diffs, FileDiff

_SHOWN_BYTES = 8 << 20  # in all, so that the answer fits a message
_REMARKS = {
    rb"^new file mode": "created",
    rb"^deleted file mode": "deleted",
    rb"^new mode 100755": "made executable",
    rb"^new mode 100644": "no longer executable",
    rb" 120000$": "link",
    rb"^GIT binary patch": "binary",
}


def patch_from(
    position: int, line: Timeline, project: Project, contents: Contents, untimed: int
) -> tuple[Patch, list[str]]:
    """Also a sentence for each thing that was not recorded."""
    recordings, gaps = recordings_from(position, line, project, contents, untimed)
    return make_patch((change for each in recordings for change in each.changes), project, contents), gaps


def readable(patch: Patch, gaps: list[str]) -> Diffs:
    files, room = [], _SHOWN_BYTES
    for path, part in patch.files.items():
        header, found, hunks = part.partition(b"\n@@ ")
        remarks = [remark for pattern, remark in _REMARKS.items() if re.search(pattern, header, re.M)]
        if path in patch.unsure:
            remarks.append(f"may not be the agent's: {patch.unsure[path]}")
        if len(hunks) > room:
            remarks, found, hunks = [*remarks, "too long to show: `evener-tui diff` prints it"], b"", b""
        room -= len(hunks)
        text = re.sub(r"(?m)^(@@ [^@]* @@).*", r"\1", (found[1:] + hunks).decode(errors="replace"))
        files.append(FileDiff(name_of(path), hide(text), ", ".join(remarks)))
    files += [FileDiff(name_of(path), remark=reason) for path, reason in patch.left_out.items()]
    return Diffs(tuple(files), tuple(gaps))
