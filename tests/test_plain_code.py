"""Rules for the source that neither ruff nor mypy has."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

from evener_tui import api

ROOT = Path(__file__).parent.parent
GIVE_A_BOOL = {"bool", "any", "all", "isinstance", "startswith", "endswith"}


@pytest.fixture(scope="module")
def nodes():
    """Each class and product, with its file and line."""
    paths = {path.resolve() for top in ("evener_tui", "widgets", "themes") for path in (ROOT / top).rglob("*.py")}
    return [
        (node, f"{path}:{node.lineno}")
        for path in sorted(paths)
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ClassDef) or (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult))
    ]


def looks_like_a_bool(node):
    match node:
        case ast.Compare() | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.BoolOp(op=op, values=values):
            return isinstance(op, ast.And) or any(map(looks_like_a_bool, values))
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name in GIVE_A_BOOL
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name.lstrip("_").startswith(("is_", "has_", "can_", "with_"))
    return False


def test_no_two_classes_have_one_name(nodes):
    places = defaultdict(list)
    for node, place in nodes:
        if isinstance(node, ast.ClassDef) and node.name not in api.__all__:  # those are named for their users
            places[node.name].append(place)
    assert {name: found for name, found in places.items() if len(found) > 1} == {}


def test_nothing_is_multiplied_by_a_bool(nodes):
    products = ((node, place) for node, place in nodes if isinstance(node, ast.BinOp))
    assert [place for node, place in products if looks_like_a_bool(node.left) or looks_like_a_bool(node.right)] == []
