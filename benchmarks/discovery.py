"""How long a session takes to discover 1,000 skills. Run with `python -m benchmarks.discovery`."""

from __future__ import annotations

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from evener_tui.config.options import Options
from evener_tui.extensions.environment.loading import load_environment

SKILLS = 1000
TARGET_SECONDS = 0.3
RUNS = 9


def write_skills(root: Path) -> None:
    """Bodies of 8 KB. One in five has more metadata, and one in twenty needs its description recovered."""
    body = "Read the code that the request is about, then run the narrowest test of it.\n" * 105
    for number in range(SKILLS):
        description = f"Task {number}{':' * (number % 20 == 0)} " + "Use when a change needs this kind of care. " * 6
        more = "license: MIT\nallowed-tools: [Read, Grep]\nmetadata:\n  version: 1.2.0\n" * (number % 5 == 0)
        file = root / f"skill-{number}" / "SKILL.md"
        file.parent.mkdir(parents=True)
        file.write_text(f"---\nname: skill-{number}\ndescription: {description}\n{more}---\n{body}")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
            os.environ[name] = scratch
        project = Path(scratch, "project")
        write_skills(project / "skills")
        seconds = []
        for _ in range(RUNS):
            start = time.perf_counter()
            skills = load_environment(project, Options(trust=True)).catalog.skills.values()
            seconds.append(time.perf_counter() - start)
            if sum(skill.info.available and skill.root.scope == "project" for skill in skills) != SKILLS:
                sys.exit("Some skills were not discovered.")
    median = statistics.median(seconds)
    print(f"{SKILLS:,} skills: median {median:.3f} s, first {seconds[0]:.3f} s, slowest {max(seconds):.3f} s")
    print(f"target: under {TARGET_SECONDS} s, {'met' if median < TARGET_SECONDS else 'missed'}")


if __name__ == "__main__":
    main()
