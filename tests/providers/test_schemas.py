"""Tools' schemas go out in the form that every server takes."""

import copy
import json

import pytest

from evener_tui.protocol.messages import ToolSpec
from tests.providers.exchange import PROTOCOLS, body

NULL = {"type": "null"}
TEXT = {"type": "string"}


def sent_schema(provider, schema):
    before = copy.deepcopy(schema)
    (tool,) = body(provider, tools=(ToolSpec("t", "", schema),))["tools"]
    assert schema == before
    return tool.get("input_schema") or tool.get("function", tool)["parameters"]


def holding(parameter, **more):
    return {"type": "object", "properties": {"p": parameter}, **more}


@pytest.mark.parametrize("provider", [*PROTOCOLS, "ollama"])
@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ({"anyOf": [TEXT, NULL], "default": None, "description": "d"}, {**TEXT, "description": "d"}),
        (
            {"oneOf": [NULL, {"type": "integer", "minimum": 1}], "default": 3},
            {"type": "integer", "minimum": 1, "default": 3},
        ),
        ({"type": ["string", "null"], "enum": ["a", None]}, {**TEXT, "enum": ["a"]}),
        ({"anyOf": [TEXT, {"type": "integer"}, NULL]}, {"anyOf": [TEXT, {"type": "integer"}]}),
        ({"anyOf": [{"items": holding({"anyOf": [TEXT, NULL]})}, NULL]}, {"items": holding(TEXT)}),
    ],
)
def test_an_optional_parameter_is_its_plain_type(provider, written, plain):
    assert sent_schema(provider, holding(written)) == holding(plain)
    defined = {"$defs": {"D": holding(written)}}
    assert sent_schema(provider, holding(TEXT, **defined))["$defs"] == {"D": holding(plain)}


@pytest.mark.parametrize(
    "schema",
    [
        holding({"anyOf": [TEXT, NULL]}, required=["p"]),
        holding(NULL),
        holding({"anyOf": [NULL]}),
        holding(True),
        holding({"anyOf": 3, "type": [], "items": [1]}, required=3),
        holding({"type": "object", "default": holding({"type": ["string", "null"]})}),
    ],
    ids=["required", "only null", "only null in a list", "anything", "nonsense", "data that looks like a schema"],
)
def test_whatever_else_a_schema_says_is_kept(schema):
    assert json.dumps(sent_schema(PROTOCOLS[0], schema)) == json.dumps(schema)


def test_a_tool_without_parameters_still_has_an_object_of_them():
    assert sent_schema(PROTOCOLS[0], {}) == {"type": "object", "properties": {}}
