"""What hiding secrets costs, and what it hides by mistake in the folders that are given as arguments."""

from __future__ import annotations

import os
import random
import statistics
import string
import sys
import time
from collections import Counter
from pathlib import Path

import evener_tui
from benchmarks.terminal_meter import scratch_project
from evener_tui.config.secrets import find_secrets, hide, known_secrets

_SECRETS = 200


def _median_ms(work, *arguments, **options) -> float:
    times = []
    for _ in range(21):
        began = time.perf_counter()
        work(*arguments, **options)
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def _hidden_in(folder: Path) -> None:
    find_secrets(folder)
    names, files = Counter(), 0
    for parent, folders, entries in os.walk(folder):
        folders[:] = [name for name in folders if name not in (".git", ".venv", "__pycache__")]
        for path in filter(Path.is_file, (Path(parent, name) for name in entries)):
            text, files = path.read_text(errors="replace"), files + 1
            names.update(f"{path}: {name}" for name in known_secrets(text).names_in(text))
    print(f"{folder}: {files:,} files, {len(names)} with something hidden", *names, sep="\n  ")


def main() -> None:
    folders = [Path(each).resolve() for each in sys.argv[1:]]
    source = "".join(path.read_text() for path in sorted(Path(evener_tui.__file__).parent.rglob("*.py")))
    chance = random.Random(1)
    values = [
        "".join(chance.choices(string.ascii_letters + string.digits, k=chance.randint(12, 60))) for _ in range(_SECRETS)
    ]
    dotenv = "".join(f"SERVICE_{number}_TOKEN={value}\n" for number, value in enumerate(values))
    with scratch_project() as project:
        (project / ".env").write_text(dotenv)
        find_secrets(project)
        everywhere = "".join(source[at * 5000 : (at + 1) * 5000] + value for at, value in enumerate(values))
        assert not any(value in hide(everywhere) for value in values[::20])
        print(f"With {_SECRETS} secrets, median ms")
        print(f"  1 MB with none of them: {_median_ms(hide, source[: 10**6]):.2f}")
        print(f"  1 MB with all of them: {_median_ms(hide, everywhere):.2f}")
        print(f"  a result of 4 KB: {_median_ms(hide, source[:4000]):.2f}")
        print(f"  a result of 30 KB, the largest: {_median_ms(hide, source[:30_000]):.2f}")
        print(f"  looking for new ones after a call: {_median_ms(find_secrets, project, quickly=True):.2f}")
        for folder in folders:
            _hidden_in(folder)


if __name__ == "__main__":
    main()
