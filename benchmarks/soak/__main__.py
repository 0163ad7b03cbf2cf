from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks import soak as package
from benchmarks.soak.scenario import Scenario, play
from benchmarks.soak.served import Served
from benchmarks.soak.tasked import Tasked
from benchmarks.soak.typed import Typed

KINDS: dict[str, type[Scenario]] = {"serve": Served, "task": Tasked, "tui": Typed}
_MOST_IN_A_SESSION = 80  # then it is left alone, so that one that is stuck fails
_MOST_FAILURES = 20
_FAILED = "FAILED sessions"


def sessions(kind: str, kills: int, chance: random.Random) -> Iterator[Counter[str]]:
    """The first is never killed: it shows that what the others must end with is what an undisturbed one does."""
    most = failures = 0
    while failures < _MOST_FAILURES:
        folder, counts = Path(tempfile.mkdtemp(prefix="evener-soak-")), Counter[str]()
        try:
            play(KINDS[kind], folder, most, chance, counts)
            shutil.rmtree(folder)
        except Exception:
            print(f"FAILED, and kept in {folder}\n{traceback.format_exc()}")
            counts[_FAILED], failures = 1, failures + 1
        print(json.dumps({kind: counts}), flush=True)
        yield counts
        kills -= counts["kills"]
        if kills <= 0 or (failures and not most):
            return
        most = min(kills, _MOST_IN_A_SESSION)


def logged(logs: Iterable[Path]) -> dict[str, Counter[str]]:
    totals: dict[str, Counter[str]] = {}
    for line in (line for log in logs for line in log.read_text().splitlines() if line.startswith('{"')):
        for kind, counts in json.loads(line).items():
            totals.setdefault(kind, Counter()).update(counts)
    return totals


def report(totals: dict[str, Counter[str]]) -> int:
    together = sum(totals.values(), Counter[str]())
    columns = totals | {"all": together}
    print(*(f"{kind:>7}" for kind in columns))
    for name in sorted(together):
        print(*(f"{counts[name]:7,}" for counts in columns.values()), "", name)
    if together[_FAILED] or not together["sessions"]:
        return 1
    print("Nothing was lost, repeated or doubled.")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=package.__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", nargs="?", choices=KINDS, default="serve")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--add", type=Path, nargs="+", metavar="LOG", help="add up the logs of earlier runs")
    arguments = parser.parse_args()
    if arguments.add:
        return report(logged(arguments.add))
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, PYTHONPATH=str(Path(__file__).parents[2]))  # this copy, whichever is installed
    played = sessions(arguments.kind, arguments.kills, random.Random(arguments.seed))
    return report({arguments.kind: sum(played, Counter[str]())})


sys.exit(main())
