"""A patch with a section of every kind, and the files that it is for."""

import os

from tests.features.rewind.work import tree
from tests.support.files import write


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


EVERY_KIND = patch(
    "*** Delete File: gone",
    "*** Update File: a\n-one\n+two",
    "*** Add File: new/b\n+made",
    "*** Update File: run.sh\n*** Move to: bin/run\n-one\n+three",
)


def files_to_patch(project):
    for name in ("gone", "a", "run.sh"):
        write(project / name, "one\n")
    (project / "run.sh").chmod(0o755)
    return tree(project)


def is_patched(project):
    files = {name: data for name, (_, data) in tree(project).items() if data is not None}
    is_runnable = os.access(project / "bin/run", os.X_OK)
    return is_runnable and files == {"a": b"two\n", "new/b": b"made\n", "bin/run": b"three\n"}
