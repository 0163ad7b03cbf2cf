"""Holding a value against a JSON Schema that the user gave. Import it late: `jsonschema` takes 0.1 s."""

from __future__ import annotations

from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from evener_tui.problem import Unreadable
from evener_tui.text import one_line

_MOST_ERRORS = 20
_REMARKS = {"$schema", "$id", "$comment", "title", "description"}


def check_schema(schema: dict[str, Any]) -> None:
    """Raises `Unreadable` unless any value can be held against it, with nothing fetched."""
    try:
        validator = _validator(schema)
        validator.check_schema(schema)
        if schema.keys() - _REMARKS and not schema.keys() & validator.VALIDATORS.keys():
            raise Unreadable('has no JSON Schema keyword at its top, such as "type", so it would accept any answer')
        _check_references(schema)
        validator.is_valid(None)
    except SchemaError as error:
        raise Unreadable(f"is not a valid JSON Schema: at {error.json_path}, {one_line(error.message, 200)}") from None
    except RecursionError:
        raise Unreadable("is nested too deeply, or has a $ref that leads only to itself") from None


def errors_in(value: Any, schema: dict[str, Any]) -> list[str]:
    """The first of them, each with its place. The schema has passed `check_schema`."""
    try:
        errors = [best_match([each]) for each in _validator(schema).iter_errors(value)]
    except RecursionError:
        return ["It is nested too deeply to be checked."]
    return [f"{each.json_path}: {_shortened(each.message)}" for each in errors[:_MOST_ERRORS]]


def _shortened(message: str) -> str:
    """A message starts with the value, and ends with what is wrong with it."""
    return message if len(message) <= 400 else f"{message[:100]} … {message[-300:]}"


def _validator(schema: dict[str, Any]) -> Validator:
    """With no registry of its own, it would download what a `$ref` names."""
    kind: Any = Draft202012Validator
    if isinstance(schema.get("$schema"), str):
        kind = validator_for(schema, default=kind)
    validator: Validator = kind(schema, registry=Registry())
    return validator


def _check_references(schema: dict[str, Any]) -> None:
    dialect = specification_with(schema.get("$schema", ""), default=DRAFT202012)
    root = dialect.create_resource(schema)
    todo: list[tuple[Resource[Any], Any]] = [(root, Registry().resolver_with_root(root))]
    seen: set[int] = set()
    while todo:
        resource, resolver = todo.pop()
        if not isinstance(resource.contents, dict) or id(resource.contents) in seen:
            continue
        seen.add(id(resource.contents))
        todo += [(each, resolver.in_subresource(each)) for each in resource.subresources()]
        for reference in (resource.contents[key] for key in ("$ref", "$dynamicRef") if key in resource.contents):
            try:
                found = resolver.lookup(str(reference))
            except (Unresolvable, ValueError, TypeError):
                why = "is not a part of it. None is fetched: copy what it names into $defs"
                raise Unreadable(f"has the $ref {one_line(str(reference), 200)}, which {why}") from None
            _validator(schema).check_schema(found.contents)  # it may lie under a key that no dialect knows
            todo.append((dialect.create_resource(found.contents), found.resolver))
