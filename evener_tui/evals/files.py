"""The files in a skill's `evals/` folder: trigger queries under any name, and tasks in `evals.json`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from evener_tui.problem import Problem
from evener_tui.system.files import naming, read_optional_text
from evener_tui.system.json_text import parse_json

FOLDER, TASKS_FILE, QUERIES_FILE = "evals", "evals.json", "trigger-queries.json"
_QUERY_SHAPE = 'Each is {"query": "text", "should_trigger": true or false}.'
_TASK_SHAPE = 'Each is {"prompt": "text", "files": ["path"], "expectations": ["text"]}.'
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[{}\n]')

T = TypeVar("T")


class TriggerQuery(msgspec.Struct, frozen=True):
    query: str
    should_trigger: bool


class _WrittenTask(msgspec.Struct):
    prompt: str
    id: int | str | None = None
    expected_output: str = ""
    files: tuple[str, ...] = ()
    expectations: tuple[str, ...] = ()
    assertions: tuple[str, ...] = ()  # the Agent Skills site's name for them


class Task(msgspec.Struct, frozen=True):
    id: int | str
    prompt: str
    expected_output: str
    files: dict[str, Path]  # by the path that each has in the scratch folder
    expectations: tuple[str, ...]


class _Object(dict[str, Any]):
    line = 1


def read_queries(skill_folder: Path) -> list[TriggerQuery]:
    """Each once. JSON of another shape is passed over, since other tools keep their results in this folder."""
    queries: dict[str, TriggerQuery] = {}
    for path in sorted((skill_folder / FOLDER).glob("[!.]*.json")):
        for line, query in _queries_in(path) if path.name != TASKS_FILE else ():
            if not query.query.strip():
                raise Problem(f"{path}:{line}: the query is empty.")
            if queries.setdefault(query.query, query) != query:
                raise Problem(f"{path}:{line}: this query is listed both as one that should trigger and as not.")
    return list(queries.values())


def _queries_in(path: Path) -> Iterator[tuple[int, TriggerQuery]]:
    found = _read_json(path)
    if isinstance(found, dict):
        found = found.get("queries", found.get("triggers"))
    entries = found if isinstance(found, list) else []
    has_queries = any(isinstance(each, dict) and each.keys() & TriggerQuery.__struct_fields__ for each in entries)
    if has_queries or re.search("trigger|quer", path.name.lower()):
        yield from _entries(path, found, TriggerQuery, "queries", _QUERY_SHAPE)


def read_tasks(skill_folder: Path) -> list[Task]:
    path = skill_folder / FOLDER / TASKS_FILE
    if not os.path.lexists(path):
        return []
    found, tasks = _read_json(path), list[Task]()
    listed = found.get("evals") if isinstance(found, dict) else found
    for line, task in _entries(path, listed, _WrittenTask, "evals", _TASK_SHAPE):
        expectations = tuple(filter(str.strip, (*task.expectations, *task.assertions) or (task.expected_output,)))
        if not (task.prompt.strip() and expectations):
            raise Problem(f"{path}:{line}: this has no {'expectations' if task.prompt.strip() else 'prompt'}.")
        files = dict(_input_file(skill_folder, name, f"{path}:{line}") for name in task.files)
        number = len(tasks) + 1 if task.id is None else task.id
        tasks.append(Task(number, task.prompt, task.expected_output, files, expectations))
    return tasks


def _input_file(skill_folder: Path, name: str, place: str) -> tuple[str, Path]:
    """A name starts at the skill's folder or at `evals/`, and never leaves the skill: it is sent to the model."""
    for base in (skill_folder, skill_folder / FOLDER):
        if os.path.exists(source := base / name):
            inside = os.path.normpath(name)
            if inside.split("/")[0] in ("", ".", "..") or not source.resolve().is_relative_to(skill_folder.resolve()):
                raise Problem(f"{place}: the file `{name}` is not inside the skill's folder. Put a copy there.")
            return inside, source
    raise Problem(f"{place}: the file `{name}` does not exist. Its path starts at the skill's folder.")


def _entries(path: Path, listed: object, kind: type[T], key: str, shape: str) -> Iterator[tuple[int, T]]:
    if not isinstance(listed, list):
        raise Problem(f"{path}:1: it must hold a list, alone or under `{key}`. {shape}")
    line = 1
    for number, entry in enumerate(listed, 1):
        line = getattr(entry, "line", line)
        try:
            yield line, msgspec.convert(entry, kind)
        except ValueError as error:
            cause = str(error).replace(" - at `$.", " for `")
            raise Problem(f"{path}:{line}: entry {number} is wrong: {cause}. {shape}") from None


def _read_json(path: Path) -> object:
    """Each object in the result knows the line that it starts on."""
    text = read_optional_text(path) or ""
    lines = _object_lines(text)

    def located(pairs: list[tuple[str, Any]]) -> _Object:
        found = _Object(pairs)
        found.line = next(lines)
        return found

    with naming(path):
        return parse_json(text, located)


def _object_lines(text: str) -> Iterator[int]:
    """In the order that the objects end, which is that in which a parser hands them over."""
    line, unclosed = 1, []
    for token in _STRING_OR_BRACE.finditer(text):
        if token[0] == "\n":
            line += 1
        elif token[0] == "{":
            unclosed.append(line)
        elif token[0] == "}":
            yield unclosed.pop()
