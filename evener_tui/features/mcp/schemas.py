"""A server's JSON Schema, reduced to the part that every provider takes. One bad schema would fail every request."""

from __future__ import annotations

import json
import re
from typing import Any

_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_BOUNDS = ("minimum", "maximum")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")
# Some provider refuses each of these, so they are said in the description.
_SAID = ("format", "pattern", "enum", "default", "exclusiveMinimum", "exclusiveMaximum", *_COUNTS)
_PROPERTY_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_DEPTH_LIMIT = 10
_NODE_LIMIT = 2000  # references must not multiply a schema

Schema = dict[str, Any]


def acceptable(schema: Schema) -> Schema:
    """It may allow more than `schema` does, and never less: the server checks the arguments anyway."""
    reduced = _Reducer(schema).reduced(schema, ())
    properties = reduced.get("properties", {})
    for variant in reduced.get("anyOf", ()):  # no provider takes a union at the top
        properties = {**variant.get("properties", {}), **properties}
    named = {name: each for name, each in properties.items() if _PROPERTY_NAME.fullmatch(name)}
    result: Schema = {"type": "object", "properties": named}
    if required := [name for name in reduced.get("required", ()) if name in named]:
        result["required"] = required
    if others := {name: each for name, each in properties.items() if name not in named}:
        result |= {"additionalProperties": True, "description": f"It also takes: {json.dumps(others)}"}
    elif reduced.get("additionalProperties"):
        result["additionalProperties"] = True
    return result


class _Reducer:
    def __init__(self, root: Schema) -> None:
        self._root, self._nodes = root, 0

    def reduced(self, given: Any, above: tuple[int, ...]) -> Schema:
        """`above` identifies the schemas that this one is inside of, so that one that holds itself ends."""
        self._nodes += 1
        if not isinstance(given, dict) or id(given) in above or len(above) > _DEPTH_LIMIT or self._nodes > _NODE_LIMIT:
            return {}
        above = (*above, id(given))
        result: Schema = {}
        for base in [self._target(given.get("$ref")), *_list(given.get("allOf"))]:
            result = _merged(result, self.reduced(base, above) if base else {})
        result = _merged(result, _own_keywords(given))
        if variants := [self.reduced(each, above) for each in _list(given.get("anyOf")) + _list(given.get("oneOf"))]:
            result["anyOf"] = variants
        if isinstance(given.get("properties"), dict):
            inside = {name: self.reduced(each, above) for name, each in given["properties"].items()}
            result = _merged({"type": "object"}, _merged(result, {"properties": inside}))
        if "array" in _list(result.get("type")) and "items" not in result:
            result["items"] = {} if "prefixItems" in given else self.reduced(given.get("items"), above)
        if isinstance(extra := given.get("additionalProperties"), dict) or extra is True:
            result["additionalProperties"] = self.reduced(extra, above) or True
        required = [*result.pop("required", ()), *(each for each in _list(given.get("required")) if type(each) is str)]
        if known := [name for name in dict.fromkeys(required) if name in result.get("properties", ())]:
            result["required"] = known
        return result

    def _target(self, reference: Any) -> Any:
        """Nothing outside the schema itself is ever fetched."""
        if not (isinstance(reference, str) and reference.startswith("#")):
            return None
        found: Any = self._root
        for step in reference.split("/")[1:]:
            if isinstance(found, list):
                found = {str(at): each for at, each in enumerate(found)}
            found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
        return found


def _own_keywords(given: Schema) -> Schema:
    result: Schema = {}
    if types := [each for each in _TYPES if each in _list(given.get("type"))]:
        result["type"] = types if types[1:] else types[0]
    choices = [given["const"]] if "const" in given else _list(given.get("enum"))
    said = {key: given[key] for key in _SAID if given.get(key) is not None} | ({"enum": choices} if choices else {})
    if (texts := [each for each in choices if each is not None]) and all(
        isinstance(each, str) and each for each in texts
    ):
        result |= {"type": result.get("type", "string"), "enum": list(dict.fromkeys(texts))}
        del said["enum"]
    result |= {key: given[key] for key in _BOUNDS if type(given.get(key)) in (int, float) and abs(given[key]) < 1e15}
    description = given["description"] if isinstance(given.get("description"), str) else ""
    remarks = ", ".join(f"{key} {json.dumps(value, ensure_ascii=False)}" for key, value in said.items())
    if text := f"{description} ({remarks})".strip() if remarks else description:
        result["description"] = text
    return result


def _merged(first: Schema, second: Schema) -> Schema:
    result = first | second
    for key in ("properties", "required"):
        if key in first and key in second:
            result[key] = first[key] | second[key] if key == "properties" else first[key] + second[key]
    return result


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
