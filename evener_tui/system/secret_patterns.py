"""Telling which values are secrets, from their names and from the text around them. Pure."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from evener_tui.lazy_regex import lazy_regex

SHORTEST_SECRET = 8
LONGEST_KEY_BLOCK = 16 << 10  # characters of a PEM private key, with its escapes and indentation

_SECRET_WORD = lazy_regex(
    r"\w*(token|secret|passw(or)?d|passphrase|credentials?)|(api|access|secret|private|master|license)?keys?"
    r"|secrets|cookie|authorization|auth|pass|pwd|pat|dsn|webhook|salt"
)
# A name that ends in one of these says something about a secret, as PASSWORD_FILE and TOKEN_TYPE do.
_ABOUT_A_SECRET = lazy_regex(
    r"algo(rithm)?|aud(ience)?|backend|cmd|command|dir|domain|email|endpoint|expir\w+|file(name)?|header|helper|host|issuer"
    r"|method|mode|name|path|prefix|provider|region|scopes?|sock(et)?|store|time(out)?|ttl|type|user(name)?|version"
)
_PLAIN_WORD = lazy_regex(r"[A-Za-z][a-z]{,11}|[A-Z]{,12}|[\d.:-]{,11}|(.)\1+")
_PLACEHOLDER = lazy_regex(
    r"((an?y?|api|change|changeme|cpp|default|dev|development|dummy|empty|example|fake|here|in|insecure|key|llama|lm|local"
    r"|me|my|no|none|not|needed|ollama|password|placeholder|postgres|production|replace|required|secret|sk|studio|test|this"
    r"|todo|token|unused|x+|your)([-_ .]|$))+|<.*>|\$\{.*\}|\$\(.*|\$[A-Z_]+|\{\{.*\}\}",
    re.IGNORECASE,
)
_NAMES_A_FIELD = lazy_regex(r"(?i:(?!.*(api|secret|pass|token)).*key)=[a-z]{2,9}[-_.][a-z]{2,9}")  # SORT_KEY=created_at
_PATH = lazy_regex(r"(~|\.\.?)/.*|/[\w.@ -]*(/[\w.@ -]*)*|[\w./-]+\.(json|key|p8|p12|pem|txt|ya?ml)")
_BASE64 = lazy_regex(r"(?=.*\d)(?=.*[A-Z])(?=.*[a-z])[A-Za-z\d+/]{32,}=*")
_URL = lazy_regex(r"[a-z][a-z\d+.:-]*://\S*")
_USER_IN_URL = lazy_regex(r"://([^/@\s:'\"]*)(?::([^/\s'\"]+))?@")
_PARAMETER = lazy_regex(r"(?<![\w.-])([\w.-]+)=([^&;\s'\"]+)")
_SCHEME = lazy_regex(r"(?i)^(bearer|basic|token) +")
# As dotenv, INI, TOML, YAML and JSON have it. Looking ahead finds one that is inside another's value too.
_ASSIGNMENT = lazy_regex(
    r"""(?<![\w.-])([\w.-]{1,100})["']?[ \t]*[=:][ \t]*"""
    r"""(?=(?:"((?:[^"\\]|\\.){,16384})"|'([^']{,16384})'|([^\s"'#][^\r\n]{,16384})))"""
)
_COMMENT = lazy_regex(r"\s+#.*")

_KEY_WORDS = "PRIVATE KEY"
_KEY_BEGINS = lazy_regex(r"-----BEGIN [A-Z\d ]*PRIVATE KEY(?: BLOCK)?-----")
_KEY_ENDS = lazy_regex(r"-----END [A-Z\d ]*PRIVATE KEY")
_ESCAPED_LINE_END = lazy_regex(r"\\+[rn]")
_BASE64_RUN = lazy_regex(r"[A-Za-z\d+/]+=*")
_KEY_HEADER = lazy_regex(r"\b(Proc-Type|DEK-Info|Version|Comment): ")


class Secret(NamedTuple):
    name: str
    value: str


def is_secret_name(name: str) -> bool:
    """By whole words, so that KEYBOARD, MAX_TOKENS and GIT_AUTHOR_NAME are not."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().replace("-", "_").replace(".", "_").split("_")
    if words[-1] == "id":
        return words[-3:] == ["access", "key", "id"]
    is_public = "publishable" in words or words[-2:] == ["public", "key"]
    return any(map(_SECRET_WORD.fullmatch, words)) and not (is_public or _ABOUT_A_SECRET.fullmatch(words[-1]))


def is_plain(value: str) -> bool:
    """Too short or too ordinary to be a secret. Hiding such a value would garble other text."""
    if len(value) < SHORTEST_SECRET or _PLAIN_WORD.fullmatch(value):
        return True
    is_path = _PATH.fullmatch(value) and not _BASE64.fullmatch(value)
    return bool(is_path or _PLACEHOLDER.fullmatch(value))


def secrets_in_variable(name: str, value: str) -> Iterator[Secret]:
    """The value itself if the name says so, the credentials in an address, and the lines of a private key."""
    value = value.strip()
    yield from private_key_lines(value)
    parts = [password or _if_a_token(user) for user, password in _USER_IN_URL.findall(value)]
    if "?" in value or ";" in value or " " in value:  # a query, or a database's connection string
        parts += [inner for key, inner in _PARAMETER.findall(value) if is_secret_name(key)]
    parts += [unquote(part) for part in parts]
    if is_secret_name(name) and _KEY_WORDS not in value and not _NAMES_A_FIELD.fullmatch(f"{name}={value}"):
        if _URL.fullmatch(value):  # a webhook's secret is the end of its path
            parts.append(_if_a_token(value.partition("?")[0].rpartition("/")[2].partition("@")[0]))
        else:
            parts += [_SCHEME.sub("", line.strip()) for line in value.splitlines()]
    yield from (Secret(name, part) for part in dict.fromkeys(parts) if not is_plain(part))


def _if_a_token(word: str) -> str:
    return word if re.fullmatch(r"(?=.*\d)[\w-]{20,}", word) else ""


def secrets_in_settings(text: str) -> Iterator[Secret]:
    """Of a dotenv or a credentials file, also in lines that are commented out."""
    yield from private_key_lines(text)
    for name, double_quoted, single_quoted, bare in _ASSIGNMENT.findall(text):
        if not bare.startswith(("{", "[")):
            value = double_quoted or single_quoted or _COMMENT.sub("", bare)
            yield from secrets_in_variable(name, f"{name}:{value}" if bare.startswith("//") else value)
        if "\\" in double_quoted:  # a program that reads it prints it without the escapes
            with suppress(ValueError):
                yield from secrets_in_variable(name, json.loads(f'"{double_quoted}"', strict=False))


def private_key_lines(text: str) -> Iterator[Secret]:
    """The lines of each PEM private key, whatever stands beside them: numbers, a diff's marks, quotes or escapes."""
    if _KEY_WORDS not in text:
        return
    for begins in _KEY_BEGINS.finditer(text):
        block = text[begins.end() : begins.end() + LONGEST_KEY_BLOCK]
        ends = _KEY_ENDS.search(block)
        body = _ESCAPED_LINE_END.sub("\n", block[: ends.start()] if ends else block).replace("\\/", "/")
        yield from (Secret("private key", line) for line in _body_lines(body, is_whole=bool(ends)))


def _body_lines(body: str, *, is_whole: bool) -> list[str]:
    """They end at the first line that is no key's, so that code which only names the header loses nothing."""
    rows = body.split("\n") if "\n" in body.strip() else body.split()  # a shell's `echo $KEY` joins them with spaces
    runs = [_BASE64_RUN.findall(row) for row in rows if not _KEY_HEADER.search(row)]
    lines: list[str] = []
    for at, row in enumerate(filter(None, runs)):
        if full := [run for run in row if _BASE64.fullmatch(run) or (lines and len(run) >= 64)]:
            lines += full
        elif lines:
            if is_whole and sum(map(bool, runs)) <= at + 2:
                lines.append(row[-1])  # the last line is shorter
            break
        elif not row[-1].isdecimal() and len(row[-1]) > 2:  # more than a line's number, or a string's prefix
            break
    # A diff puts + before a line, and that is also a character of the key.
    return [line for line in (each.lstrip("+") for each in lines) if len(line) > 2 and not line.isdecimal()]


def open_key_block(text: str) -> str:
    """The end of `text` from a private key's header on, if more of that key may follow."""
    start = text.rfind("-----BEGIN ", max(0, len(text) - LONGEST_KEY_BLOCK))
    if start < 0 or not _KEY_BEGINS.match(text, start) or _KEY_ENDS.search(text, start):
        return ""
    # A key has few short lines: its headers, and its last.
    short_lines = sum(len(line) < 64 for line in text[start:].splitlines())
    return text[start:] if short_lines <= 6 else ""
