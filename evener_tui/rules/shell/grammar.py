"""A small part of bash's grammar: simple commands with quotes and redirects, joined by operators.

It also knows here-documents that expand nothing, and `for` over plain words, which stands for its commands.

Anything else is a *doubt*, and a command with a doubt is never allowed by a rule. Reading goes on past a doubt, as
well as it can, so that deny rules still see the commands inside substitutions, loops and groups.
"""

from __future__ import annotations

import re
import sys
from contextlib import suppress

from msgspec import Struct

QUOTED = "\0"
NESTING_LIMIT = 16
WORD_LIMIT = 2000  # words and operators

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_REDIRECT = re.compile(r"&>>?|<<<|<<-?|<>|[<>]&|>[>|]|[<>](?!\()")
_OPERATOR = re.compile(r"&&|\|\||\|&|[;&|\n()]")
_PLAIN = re.compile(r"""[^ \t\n;&|()<>'"\\$`]+""")
_PLAIN_IN_QUOTES = re.compile(r'[^"\\$`]+')
_ANSI_STRING = re.compile(r"\$'((?:\\.|[^'\\])*)'?", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:\\.|[^`\\])*)`?", re.DOTALL)
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_LONE_DOLLAR = re.compile(r'\$(?=[ \t\n"|)/]|\\\||\Z)')  # it expands nothing, as at the end of a regular expression
_QUOTED_MARKER = re.compile(r"""'\w+'|"\w+"|\\\w+""", re.ASCII)
# In a substitution bash also ends a here-document at `END)`, so no other line may start with the marker.
_PRINTED_DOCUMENT = re.compile(r"""\$\(cat <<[ ]?(['"])(\w+)\1\n((?:(?!\2).*\n)*+)\2\n[ \t\n]*\)""", re.ASCII)
# The name is one that means nothing to bash or to programs, as `PATH` and `http_proxy` do.
_LOOP = re.compile(
    r"""for +([a-z][a-z0-9]*) +in((?: +(?:[\w./@+-]+|'[\w./@+-]+'|"[\w./@+-]+"))++) *[;\n][ \t\n]*do[ \t\n]""", re.ASCII
)
_LOOP_END = re.compile(r"done(?=[ \t]*(?:[;|\n]|&&|\Z))")
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w++)(?!\\\n))")
_NEEDS_MORE = ("&&", "||", "|", "|&")


class Word(Struct, frozen=True):
    text: str  # with its quotes removed
    bare: str  # the same, with `QUOTED` in place of each character that was quoted
    source: str  # as written, less continuation lines


class SimpleCommand(Struct):
    after: str = ""  # the operator before it
    words: list[Word] = []
    redirects: list[tuple[str, Word]] = []
    inputs: list[str] = []  # its here-documents and here-strings


class Script(Struct):
    commands: list[SimpleCommand] = []
    tokens: list[str] = []  # every word and operator, in order
    doubt: str = ""  # the first thing that is not understood; completes "it has ..."
    cut_short: bool = False  # a limit was reached, so some of its commands or paths are not known

    def doubts(self, what: str) -> None:
        self.doubt = self.doubt or what

    def gives_up(self, what: str) -> None:
        self.doubts(what)
        self.cut_short = True


def names_in(text: str) -> frozenset[str]:
    """For tables of programs and flags."""
    return frozenset(text.split())


def parse(text: str) -> Script:
    script = Script()
    if _INVISIBLE.search(text):
        script.doubts("a control character")
    _Reader(text, script, 0).commands()
    return script


class _Reader:
    def __init__(self, text: str, script: Script, depth: int) -> None:
        self._text, self._script, self._depth = text, script, depth
        self._at = 0
        self._documents: list[tuple[str, Word, SimpleCommand]] = []  # here-documents that start on the next line
        self._variables: dict[str, str] = {}  # of the loops that are being read
        self._in_echo = False  # there `$?` is only printed, so its value does not matter

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _sees(self, *starts: str) -> bool:
        return self._text.startswith(starts, self._at)

    def commands(self, *, in_brackets: bool = False, in_loop: bool = False, after: str = "") -> None:
        """Reads to the end of the text, or past the bracket or the `done` that closes them."""
        script, command, groups = self._script, SimpleCommand(after), 0
        while self._take(_BLANKS) and self._at < len(self._text):
            is_new = not (command.words or command.redirects or self._documents)
            if len(script.tokens) > WORD_LIMIT:
                script.gives_up(f"over {WORD_LIMIT:,} words")
                self._at = len(self._text)
            elif is_new and in_loop and command.after not in _NEEDS_MORE and self._take(_LOOP_END):
                return
            elif is_new and not command.after.startswith("|") and (found := self._take(_LOOP)):
                command = self._loop(found[1], found[2].split(), command.after)
            elif found := self._take(_REDIRECT):
                self._redirect(found[0], command)
            elif found := self._take(_OPERATOR):
                operator = found[0]
                groups += (operator == "(") - (operator == ")")
                if in_brackets and groups < 0:
                    break
                command = self._end(command, operator)
            else:
                self._argument(command)
        if command.words or command.redirects:
            script.commands.append(command)
        elif command.after in _NEEDS_MORE:
            script.doubts(f"nothing after {command.after}")
        if in_loop:
            script.doubts("a loop that is not understood")
        if self._documents:
            script.doubts("a here-document with no end")

    def _loop(self, name: str, values: list[str], after: str) -> SimpleCommand:
        """Reads the body once for each value. Returns the last command, which the next operator is to end."""
        script, start, count, outer = self._script, self._at, len(self._script.commands), self._variables
        if name in outer:  # it would keep its last value for the rest of the outer loop
            script.doubts("a loop that is not understood")
        if self._may_nest():
            self._depth += 1
            for value in values[:WORD_LIMIT]:
                self._at, self._variables = start, outer | {name: value.strip("'\"")}
                self.commands(in_loop=True, after=after)
                script.tokens.append(";")
                after = ";"
            self._depth, self._variables = self._depth - 1, outer
        return script.commands.pop() if len(script.commands) > count else SimpleCommand()

    def _end(self, command: SimpleCommand, operator: str) -> SimpleCommand:
        script = self._script
        script.tokens.append(operator.replace("\n", ";"))
        if operator in "()":
            script.doubts("brackets")
        if operator == "\n":
            self._read_documents()
        if command.words or command.redirects:
            script.commands.append(command)
            return SimpleCommand(operator)
        if operator != "\n":
            script.doubts(f"nothing before {operator}")
        return command

    def _argument(self, command: SimpleCommand) -> None:
        self._in_echo = bool(command.words) and command.words[0].source == "echo"
        word = self._word()
        self._in_echo = False
        if self._sees("<", ">") and re.fullmatch(r"[0-9]+|\{.*\}", word.source):  # a redirect's file descriptor
            if len(word.source) > 1:
                self._script.doubts("an unusual file descriptor")
        else:
            command.words.append(word)
            self._script.tokens.append(word.text)

    def _redirect(self, operator: str, command: SimpleCommand) -> None:
        self._take(_BLANKS)
        target = self._word()
        self._script.tokens += [operator, target.text]
        if not target.source:
            self._script.doubts(f"nothing after {operator}")
        elif operator.startswith("<<"):
            if operator == "<<<" or not _QUOTED_MARKER.fullmatch(target.source):
                self._script.doubts("a here-document whose marker is not in quotes")
            if not command.words:
                self._script.doubts("a here-document before its command")
            if operator == "<<<":
                command.inputs.append(target.text)
            else:
                self._documents.append((r"\t*" if operator == "<<-" else "", target, command))
        elif not (operator.endswith("&") and re.fullmatch(r"[0-9]|-", target.source)):
            if operator.endswith("&"):  # bash expands such a target twice
                self._script.doubts(f"a file after {operator}")
            command.redirects.append((operator, target))

    def _read_documents(self) -> None:
        documents, self._documents = self._documents, []
        for indent, marker, command in documents:
            end = re.compile(rf"^{indent}{re.escape(marker.text)}$", re.MULTILINE).search(self._text, self._at)
            if end is None:  # it may have been a shift in arithmetic, so the lines are read as commands
                self._script.doubts("a here-document with no end")
                return
            body, self._at = self._text[self._at : end.start()], end.end()
            command.inputs.append(body)
            if marker.source == marker.text and self._may_nest():
                inside = _Reader(body, self._script, self._depth + 1)
                while inside._at < len(body):
                    inside._in_double_quotes()

    def _word(self) -> Word:
        texts, bares, sources = [], [], []
        while self._at < len(self._text):
            start = self._at
            if self._sees("\\\n"):
                self._at += 2
                continue
            plain = self._take(_PLAIN)
            text = plain[0] if plain else self._quoted_or_expanded()
            if text is None:
                break
            texts.append(text)
            bares.append(text if plain else QUOTED * len(text))
            sources.append(self._text[start : self._at])
        return Word("".join(texts), "".join(bares), "".join(sources))

    def _quoted_or_expanded(self) -> str | None:
        """None at the end of the word."""
        text, start = self._text, self._at
        if self._sees("\\"):
            self._at += 2
            if self._at > len(text):
                self._script.doubts("a backslash at its end")
            return text[start + 1 : self._at]
        if self._sees("'"):
            if (end := text.find("'", start + 1)) < 0:
                self._script.doubts("a quote that is not closed")
                end = len(text)
            self._at = end + 1
            return text[start + 1 : end]
        if self._sees('"', '$"'):
            if self._sees("$"):
                self._script.doubts("a translated string")
            self._at = text.index('"', start) + 1
            return self._in_double_quotes()
        if found := self._take(_ANSI_STRING):
            self._script.doubts("a $'…' string")
            with suppress(UnicodeError):
                known = re.sub(r"(\\[\\abfnrtvxuU0-3])|\\", lambda each: each[1] or "", found[1])
                return known.encode("latin-1", "backslashreplace").decode("unicode_escape").partition("\0")[0]
            return found[1]
        return self._expansion() if self._sees("$", "`", "<(", ">(") else None

    def _in_double_quotes(self) -> str:
        pieces = []
        while self._at < len(self._text):
            if found := self._take(_PLAIN_IN_QUOTES):
                pieces.append(found[0])
            elif self._sees('"'):
                self._at += 1
                return "".join(pieces)
            elif self._sees("\\"):
                pair = self._text[self._at : self._at + 2]
                pieces.append("" if pair == "\\\n" else pair[1] if pair[1:] in tuple('$`"\\') else pair)
                self._at += 2
            elif found := self._take(_PRINTED_DOCUMENT):
                pieces.append(found[3].rstrip("\n"))
                if sys.platform == "darwin" and ")" in found[3]:  # its bash 3.2 ends the substitution there
                    self._script.doubts("a bracket in a here-document")
            else:
                pieces.append(self._expansion())
        self._script.doubts("a quote that is not closed")
        return "".join(pieces)

    def _expansion(self) -> str:
        """Its result, or what stands in the word for one that is not known."""
        found = _VARIABLE.match(self._text, self._at)
        if found and (value := self._variables.get(found[1] or found[2])):
            self._at = found.end()
            return value
        if found := self._take(_BACKTICKS):
            self._script.doubts("a substitution")
            if self._may_nest():
                _Reader(re.sub(r"\\([`\\$])", r"\1", found[1]), self._script, self._depth + 1).commands()
            return "$()"
        if self._sees("$(", "<(", ">("):
            self._script.doubts("a substitution")
            self._at += 2
            if self._may_nest():
                self._depth += 1
                self.commands(in_brackets=True)
                self._depth -= 1
            return "$()"
        if self._in_echo and self._sees("$?"):
            self._at += 2
            return "$?"
        if not self._take(_LONE_DOLLAR):
            self._script.doubts("a variable")
            self._at += 1
        return "$"

    def _may_nest(self) -> bool:
        if self._depth >= NESTING_LIMIT:
            self._script.gives_up("too much nesting")
        return self._depth < NESTING_LIMIT
