import os
import shutil

import pytest


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_skill(root, name, body="Do the thing.\n", extra="", description=None):
    description = description or f"About {name}."
    return write(root / name / "SKILL.md", f"---\nname: {name}\ndescription: {description}\n{extra}---\n{body}")


def needs(program):
    """The program's path. Without it the test is skipped, but CI must have it."""
    path = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path
