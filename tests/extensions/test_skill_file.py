import hashlib
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evener_tui.extensions.frontmatter import FrontmatterError, parse_optional, parse_required
from evener_tui.extensions.skills.skill_file import SkillError, load_skill, read_skill
from evener_tui.protocol.catalog import SkillSource
from evener_tui.protocol.document import documents_in, render_document
from tests.extensions.authoring import categories
from tests.support.files import write

HEAD = "name: tidy\ndescription: Tidy up.\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tidy" / "SKILL.md"


@pytest.fixture
def read(path):
    return lambda content: read_skill(str(write(path, content)))


def load(path):
    return load_skill(SkillSource("tidy", "tidy", str(path)))


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_bom_other_line_ends_and_a_colon_load_with_one_advisory(read, path, ending):
    data = "\ufeff---\nname: tidy\ndescription: Old: use with care\n---\none\ntwo\n".replace("\n", ending).encode()
    file, loaded = read(data), load(path)
    assert file.info.description == "Old: use with care"
    assert [(each.category, each.advisory) for each in file.diagnostics] == [("unquoted_description", True)]
    assert [found.body for found in documents_in(loaded.document)] == ["one\ntwo\n"]
    assert loaded.version.file_digest == hashlib.sha256(data).hexdigest()
    assert path.read_bytes() == data


@pytest.mark.parametrize(
    ("content", "body"),
    [(f"\n \n---\n{HEAD}---\nx", "x"), (f"--- \n{HEAD}---\t\nx\n---\ny", "x\n---\ny"), (f"---\n{HEAD}---", "")],
)
def test_loose_delimiters_need_no_diagnostic(read, content, body):
    file = read(content)
    assert (file.info.available, file.diagnostics, file.markdown.body) == (True, [], body)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_another_encoding_is_named_as_the_cause(read, encoding):
    file = read(f"---\n{HEAD}---\ncafé".encode(encoding))
    assert not file.info.available
    assert "encoding" in file.diagnostics[0].message


@pytest.mark.parametrize("key", ["disable-model-invocation", "user-invocable"])
@pytest.mark.parametrize("value", ["yes", "off", '"true"', "'false'", "1", "", "[true]"])
def test_a_loose_control_makes_the_skill_unavailable(read, key, value):
    file = read(f"---\n{HEAD}{key}: {value}\n---\n")
    assert not file.info.available
    assert [(each.category, each.field, each.line) for each in file.diagnostics] == [("invalid_control", key, 4)]


def test_controls_have_defaults_and_can_be_turned_over(read):
    plain = read(f"---\n{HEAD}---\n").info
    turned = read(f"---\n{HEAD}disable-model-invocation: true\nuser-invocable: false\n---\n").info
    assert (plain.disable_model_invocation, plain.user_invocable) == (False, True)
    assert (turned.disable_model_invocation, turned.user_invocable, turned.available) == (True, False, True)


@pytest.mark.parametrize(
    ("block", "field"),
    [
        ("name: tidy", "description"),
        ("description: x", "name"),
        ("name: 12\ndescription: x", "name"),
        ("name: tidy\ndescription: '  '", "description"),
        ("name: tidy\ndescription: [a]", "description"),
        (f"name: {'n' * 129}\ndescription: x", "name"),
        ('name: "a\\e[2J"\ndescription: x', "name"),
        (f"{HEAD}allowed-tools: [Read, 3]", "allowed-tools"),
    ],
)
def test_invalid_metadata_names_its_field(read, block, field):
    file = read(f"---\n{block}\n---\n")
    assert not file.info.available
    assert (file.diagnostics[0].category, file.diagnostics[0].field) == ("invalid_metadata", field)


def test_a_missing_opening_delimiter_is_recovered(read):
    file = read("name: tidy\r\ndescription: Old: kept\r\n---\r\nbody\r\n")
    assert (file.info.available, file.markdown.body) == (True, "body\n")
    assert categories(file.diagnostics) == ["missing_frontmatter_delimiter", "unquoted_description"]


@pytest.mark.parametrize("start", [f"# Title\n{HEAD}---\n", f"Some prose\n{HEAD}---\n", "name: tidy\n---\n", HEAD, ""])
def test_other_files_without_frontmatter_are_not(read, start):
    assert categories(read(start).diagnostics) == ["invalid_frontmatter"]


@pytest.mark.parametrize(
    ("line", "description"),
    [
        ('Old: say "hi", it\'s fine', 'Old: say "hi", it\'s fine'),
        ("Old: kept # a note", "Old: kept"),
        ("Triage ticket #12 first", "Triage ticket"),
        ("2024-01-02", "2024-01-02"),
        (">\n  folded: over\n  lines", "folded: over lines"),
    ],
)
def test_descriptions_are_read_as_their_authors_wrote_them(read, line, description):
    info = read(f"---\nname: tidy\ndescription: {line}\n---\n").info
    assert (info.available, info.description) == (True, description)


@pytest.mark.parametrize(
    "rest",
    [
        *("Old: one\n  and more", '"Old": one', "!tag Old: one", "[a]: b", "&a Old: one"),
        *("Old: one\ndescription: two", "Old: one\nother: a: b", "Old: one\n...\nmore: x", "fine\nname: again"),
    ],
)
def test_recovery_refuses_everything_else_but_keeps_the_name(read, rest):
    file = read(f"---\nname: tidy\ndescription: {rest}\n---\n")
    assert (file.info.name, file.info.available) == ("tidy", False)
    assert categories(file.diagnostics) == ["invalid_frontmatter"]


@pytest.mark.parametrize(
    ("rest", "line", "words"),
    [
        ("description: Plan work\n  in stages: small ones", 4, "Quote"),
        ("description:\xa0pasted\nlicense: MIT", 3, "U+00A0"),
        ("description: ok\nlicense: \x1b[1mMIT", 4, "U+001B"),
    ],
)
def test_a_yaml_error_gives_its_line_and_cure(read, rest, line, words):
    (problem,) = read(f"---\nname: tidy\n{rest}\n---\n").diagnostics
    assert problem.line == line
    assert words in str(problem)


@pytest.mark.parametrize("hint", ["[env] [tag]", "[env]", "<a> | [b]: c", "{x}", "7", "*files"])
def test_a_hint_that_is_not_a_string_is_its_raw_text(read, hint):
    file = read(f"---\n{HEAD}argument-hint: {hint}\n---\n")
    assert (file.diagnostics, file.markdown.argument_hint) == ([], hint)


@pytest.mark.parametrize(("value", "tools"), [("Read, Grep", ("Read, Grep",)), ("[Grep, Read]", ("Grep", "Read"))])
def test_what_is_kept_but_not_enforced_is_advisory(read, value, tools):
    file = read(f"---\nname: My  Tidy\ndescription: x\nallowed-tools: {value}\ncontext: fork\nlicense: MIT\n---\n")
    assert (file.info.name, file.info.declared_name) == ("My-Tidy", "My  Tidy")
    assert (file.info.available, file.info.allowed_tools) == (True, tools)
    assert categories(file.diagnostics) == ["name_normalized", "allowed_tools_not_enforced", "unsupported_control"]


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("extra", "body", "limit"),
    [
        ("", "x" * (4 << 20), "4 MiB"),
        (f"pad: {'x' * (64 << 10)}\n", "", "64 KiB"),
        (ALIASES, "", "64 KiB"),
        ("loop: &a [*a]\n", "", "64 KiB"),
        (f"deep: {'[' * 9000}{']' * 9000}\n", "", "32 levels"),
    ],
    ids=["file", "block", "aliases", "cycle", "depth"],
)
def test_each_limit_is_named(read, extra, body, limit):
    file = read(f"---\n{HEAD}{extra}---\n{body}")
    assert not file.info.available
    assert limit in file.diagnostics[0].message


def test_a_fifo_is_never_opened(path):
    path.parent.mkdir()
    os.mkfifo(path)
    assert "not a regular file" in read_skill(str(path)).diagnostics[0].message


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (None, "source_missing"),
        ("---\nname: other\ndescription: x\n---\n", "source_changed"),
        (f"---\n{HEAD}user-invocable: no\n---\n", "invalid_metadata"),
    ],
)
def test_loading_judges_the_current_bytes(path, content, code):
    if content:
        write(path, content)
    with pytest.raises(SkillError) as raised:
        load(path)
    assert raised.value.code == code


@given(st.text(), st.text())
def test_no_body_or_name_can_end_its_document(body, name):
    body += render_document("skill", {"name": "inner"}, body)
    found = list(documents_in(render_document("skill", {"name": name}, body)))
    assert [(each.name, each.body) for each in found] == [(name, body)]


PIECES = [
    "name: ",
    "description: ",
    "argument-hint: ",
    "<<: ",
    "\n",
    "  ",
    "\t",
    "a",
    ": ",
    "&a ",
    "*a",
    "!!set ",
    "? ",
]


@given(st.lists(st.sampled_from([*PIECES, *"[]{}'\"#|>-,\x85\u2028", "---\n"]), max_size=14).map("".join))
def test_any_frontmatter_parses_or_says_what_to_change(block):
    for parse in (parse_required, parse_optional):
        try:
            outcome = parse(f"---\n{block}\n---\nbody").body[-4:]
        except FrontmatterError as error:
            outcome = error.fix and "explained"
        assert outcome in ("body", "explained")
