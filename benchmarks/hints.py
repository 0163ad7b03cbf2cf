"""How often a hint is right, and what it adds to a key. Run with `python -m benchmarks.hints [FOLDER]`.

FOLDER is searched for skills with trigger queries in their `evals/`, for `.jsonl` files with a line
`{name, description, queries: [{query, should_trigger}]}` for each skill, and for `plain-messages.txt`, which has a
message a line that needs no skill. The queries never feed the match.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import random
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from evener_tui.evals.files import TriggerQuery, read_queries
from evener_tui.extensions.skills.hints import MESSAGE_LIMIT, HintIndex
from evener_tui.extensions.skills.skill_file import read_skill
from evener_tui.protocol.catalog import SkillInfo

SMALL_CATALOG, DRAWS = 15, 200
ROWS = {
    "right": "Right hint, of queries that should trigger",
    "wrong": "Another skill's hint, of those",
    "near": "The skill's hint, of queries that should not trigger it",
    "plain": "Any hint for a plain message",
    "typing": "The same, after any key while it is typed",
}


def skill(name: str, description: str) -> SkillInfo:
    return SkillInfo(name, name, description, True, True, False, ())


def half_of(text: str) -> str:
    """Constants are chosen on the tuning half alone, and figures are reported on the other."""
    return "held-out" if hashlib.sha256(text.encode()).digest()[0] % 2 else "tuning"


def read_folder(folder: Path) -> tuple[dict[SkillInfo, list[TriggerQuery]], list[str]]:
    skills = {}
    for path in sorted(folder.rglob("SKILL.md")):
        skills[read_skill(str(path)).info] = read_queries(path.parent)
    for path in sorted(folder.rglob("*.jsonl")):
        for row in map(json.loads, filter(str.strip, path.read_text().split("\n"))):
            queries = [TriggerQuery(each["query"], each["should_trigger"]) for each in row["queries"]]
            skills[skill(row["name"], row["description"])] = queries
    plain = [line for path in folder.rglob("plain-messages.txt") for line in path.read_text().splitlines() if line]
    return skills, plain


def rates(
    catalogs: list[list[SkillInfo]], queries: dict[SkillInfo, list[TriggerQuery]], plain: list[str]
) -> dict[str, str]:
    hits, tries = Counter[str](), Counter[str]()

    def count(row: str, hit: object) -> None:
        hits[row] += bool(hit)
        tries[row] += 1

    for catalog in catalogs:
        suggest = HintIndex(catalog).suggest
        for each in catalog:
            for query in queries.get(each, ()):
                hint = suggest(query.query)
                count("right" if query.should_trigger else "near", hint == each.name)
                if query.should_trigger:
                    count("wrong", hint not in ("", each.name))
        for message in plain:
            count("plain", suggest(message))
            count("typing", any(suggest(message[:end]) for end in range(len(message) + 1)))
    return {row: f"{hits[row] / tries[row]:.1%}" if tries[row] else "no data" for row in ROWS}


def print_table(folder: Path, half: str) -> None:
    everything, plain = read_folder(folder)
    asked = {each: queries for each, queries in everything.items() if half in ("both", half_of(each.name))}
    plain = [message for message in plain if half in ("both", half_of(message))]
    if not any(asked.values()):
        sys.exit(f"{folder} has no trigger queries for this half.")
    draw, size = random.Random(0), min(SMALL_CATALOG, len(asked))
    small = rates([draw.sample(list(asked), size) for _ in range(DRAWS)], asked, plain)
    whole = rates([list(everything)], asked, plain)
    print(f"{half}: {len(asked)} skills, {sum(map(len, asked.values()))} queries, {len(plain)} plain messages\n")
    print(f"| | {size} skills, {DRAWS} draws | {len(everything)} skills |\n|---|---|---|")
    for row, label in ROWS.items():
        print(f"| {label} | {small[row]} | {whole[row]} |")
    print()


def print_times() -> None:
    """Descriptions of 50 words, as frequent as words are in prose. The message is as long as any that is read."""
    draw = random.Random(0)
    words = ["".join(draw.choices("bcdfgklmnpvaiou", k=6)) for _ in range(8000)]
    weights = [1 / rank for rank in range(20, 20 + len(words))]
    skills = [skill(f"skill-{n}", " ".join(draw.choices(words, weights, k=50))) for n in range(1000)]
    start = time.perf_counter()
    index = HintIndex(skills)
    print(f"1,000 skills: the index takes {(time.perf_counter() - start) * 1000:.0f} ms, once, in a thread")
    message = " ".join(draw.choices(words, weights, k=MESSAGE_LIMIT))
    for label, ends in (("the first 100 characters", range(100)), ("a long message", range(MESSAGE_LIMIT, 700))):
        seconds = []
        for end in ends:
            start = time.perf_counter()
            index.suggest(message[:end])
            seconds.append(time.perf_counter() - start)
        print(f"a key in {label}: median {statistics.median(seconds) * 1000:.2f} ms; target under 1 ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--half", choices=("tuning", "held-out", "both"), default="both", help="split by a hash")
    arguments = parser.parse_args()
    if arguments.folder:
        print_table(arguments.folder, arguments.half)
    print_times()


if __name__ == "__main__":
    main()
