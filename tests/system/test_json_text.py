import pytest

from evener_tui.problem import BadFile
from evener_tui.system.files import naming
from evener_tui.system.json_text import parse_json


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"a": [\n"secret",\n]}', "f:2: it is not valid JSON: the last entry must have no comma after it."),
        ('{"a": "secret",\n}', "f:1: it is not valid JSON: the last entry must have no comma after it."),
        ('{\n// secret\n"a": 1}', "f:2: it is not valid JSON: comments are not allowed."),
        ('```json\n{"a": "secret"}\n```', "remove the ``` lines"),
        ('{"a": “secret”}', "straight double quotes"),
        ("{'a': 'secret'}", "straight double quotes"),
        ('{"a":\xa0"secret"}', "NO-BREAK SPACE"),
        (r'{"a": "C:\secret"}', "each backslash twice"),
        ('{"a": ["secret"]', "ends too early"),
        ('{"deny": ["secret"], "deny": []}', "f is not valid JSON: the key `deny` appears twice"),
        (" \n", "it is empty"),
    ],
)
def test_a_usual_mistake_is_named_and_no_value_is_quoted(text, said):
    with pytest.raises(BadFile) as caught, naming("f"):
        parse_json(text)
    assert said in str(caught.value)
    assert "secret" not in str(caught.value)
