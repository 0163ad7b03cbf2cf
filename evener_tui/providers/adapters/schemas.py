"""Tools' schemas, in the form that every server takes."""

from __future__ import annotations

from typing import Any

_HOLD_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_NAME_SCHEMAS = ("properties", "$defs", "definitions")


def plain_parameters(schema: dict[str, Any]) -> dict[str, Any]:
    """An optional parameter becomes its plain type: Gemini refuses a union with null that has keys beside it.

    Nothing is lost, since the model can leave such a parameter out. OpenAI refuses an object with no `properties`.
    """
    return {"type": "object", "properties": {}, **_plain(schema)}


def _plain(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_plain(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    plain = schema | {key: _plain(schema[key]) for key in _HOLD_SCHEMAS if key in schema}
    for key in _NAME_SCHEMAS:
        if isinstance(schema.get(key), dict):
            plain[key] = {name: _plain(each) for name, each in schema[key].items()}
    required = schema.get("required", [])
    if isinstance(properties := plain.get("properties"), dict) and isinstance(required, list):
        plain["properties"] = {name: each if name in required else _not_null(each) for name, each in properties.items()}
    return plain


def _not_null(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    plain = {key: value for key, value in schema.items() if (key, value) != ("default", None)}
    for key in ("anyOf", "oneOf", "type", "enum"):
        options = plain.get(key)
        kept = [each for each in options if not _means_null(key, each)] if isinstance(options, list) else []
        if len(kept) == 1 and key == "type":
            plain[key] = kept[0]
        elif len(kept) == 1 and key != "enum" and isinstance(kept[0], dict):
            del plain[key]
            plain = kept[0] | plain
        elif kept:
            plain[key] = kept
    return plain


def _means_null(key: str, option: Any) -> bool:
    if key == "enum":
        return option is None
    return (option.get("type") if isinstance(option, dict) else option) == "null"
