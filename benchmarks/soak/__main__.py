from __future__ import annotations

import argparse
import os
import random
import shutil
import tempfile
from pathlib import Path

from benchmarks import soak as package
from benchmarks.soak.scenario import Scenario, soak
from benchmarks.soak.served import Served
from benchmarks.soak.typed import Typed

KINDS: dict[str, type[Scenario]] = {"serve": Served, "tui": Typed}


def main() -> None:
    parser = argparse.ArgumentParser(description=package.__doc__)
    parser.add_argument("kind", nargs="?", choices=KINDS, default="serve")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    folder, path = tempfile.mkdtemp(prefix="evener-soak-"), os.environ["PATH"]
    os.environ.clear()
    os.environ.update(HOME=folder, PATH=path)
    print(f"Working in {folder}, which is kept if a check fails.", flush=True)
    totals = soak(KINDS[arguments.kind], Path(folder), arguments.kills, random.Random(arguments.seed))
    shutil.rmtree(folder)
    for name, number in totals.items():
        print(f"{number:6,}  {name}")
    print("Nothing was lost, repeated or doubled.")


main()
