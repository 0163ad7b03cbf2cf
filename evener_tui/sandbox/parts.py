"""The exit code of each simple command in a command line.

The line runs as it was written. A DEBUG trap makes bash write a note before each simple command, and a note holds the
exit codes of the pipeline before it. Where the notes leave any doubt, a part's code is not known: it is never guessed.
"""

from __future__ import annotations

from contextlib import suppress

from msgspec import Struct

from evener_tui.config.secrets import hide
from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.results import CommandPart

NOTES, SCRIPT = 199, 198  # descriptors, far from those that scripts use
_MOST_NOTES = 1000  # then a process stops writing them, so that a long loop keeps its speed
_MOST_PARTS = 100  # that are journalled: the latest
_LONGEST_COMMAND = 900  # characters, so that a note is written in one piece

_SEVERAL_PARTS = lazy_regex(r"[|;\n(`!]|(?<![<>])&(?!>)")
_ECHOES_TRAPS = lazy_regex(r"\bset (-[a-z]*v|-o verbose)")
_BACKGROUND = lazy_regex(r"(?<![&<>|])&(?![&>])")
_SUBSTITUTION = lazy_regex(r"[$<>]\(|`")
_HAS_CONDITION = lazy_regex(r"(^|[\s;&|({])(if|while|until|!)\s")
_NO_CODE_OF_ITS_OWN = lazy_regex(r"(for|case|select|eval|exit|return|break|continue)(\s|$)")

# Its last argument puts `$_` back. What is inside a function or a sourced file counts as one command.
# While a pipeline is built, the shell holds two ends of the pipe after a part, and one of the pipe before it.
_TRAPS = r"""
exec {script}<&-
if [[ $EVENER_BASH_ENV ]]; then BASH_ENV=$EVENER_BASH_ENV; . "$BASH_ENV"; else unset BASH_ENV; fi
unset EVENER_BASH_ENV
_evener_note() {{
  local - IFS=' ' fd ends=0 text=${{BASH_COMMAND:0:{longest}}}
  set +aeu
  if (( ${{#FUNCNAME[@]}} > 1 )); then
    (( ++_evener_inner < 10 * {most} )) && return 0
    _evener_count={most}
  fi
  (( {traps_subshells} && BASHPID != $$ )) && [[ ${{_evener_last%.*}} != "$BASHPID" ]] && trap "$_evener_end" EXIT
  (( ++_evener_count > {most} )) && trap - DEBUG && return 0
  for fd in 3 4 5 6 7 8 9; do [[ -p /dev/fd/$fd ]] && (( ++ends )); done
  printf '%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\0' "$BASHPID.$_evener_count" "$_evener_last" "$1" $$ "${{*:2:$#-2}}" \
    "$!" "$ends" "${{text//$'\n'/$'\r'}}" >&{notes}
  _evener_last=$BASHPID.$_evener_count
  return 0
}}
if (( BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404 )); then
  _evener_end='{{ _evener_note end "${{PIPESTATUS[@]}}" "$_"; }} 2>/dev/null'
  trap "$_evener_end" EXIT
  set -T
  trap '{{ _evener_note part "${{PIPESTATUS[@]}}" "$_"; }} 2>/dev/null' DEBUG
fi
"""


def tracing_script(line: str) -> str:
    """For bash to read before `line`. None is needed for one simple command."""
    if not _SEVERAL_PARTS.search(line) or _ECHOES_TRAPS.search(line):
        return ""
    return _TRAPS.format(
        script=SCRIPT,
        notes=NOTES,
        most=_MOST_NOTES,
        longest=_LONGEST_COMMAND + 1,
        # With an EXIT trap, a subshell does not become its last command, and `kill $!` would miss that.
        traps_subshells=0 if _BACKGROUND.search(line) else 1,
    )


class _PartNote(Struct):
    id: str
    previous: _PartNote | None  # in its own process, or in the one that it was forked from
    is_end: bool
    codes: list[int]  # `PIPESTATUS`
    latest_background: str  # `$!`
    pipe_ends: int
    command: str
    pipeline: list[_PartNote] = []  # its simple commands, this one among them
    is_in_a_trap: bool = False
    is_settled: bool = False
    exit_code: int | None = None

    @property
    def process(self) -> str:
        return self.id.partition(".")[0]

    @property
    def feeds_next(self) -> bool:
        return self.pipe_ends >= 2

    @property
    def is_fed(self) -> bool:
        return self.pipe_ends % 2 == 1


class PartsTrace:
    """Reads the notes of one command line."""

    def __init__(self, line: str) -> None:
        self._line = line
        self._notes: dict[str, _PartNote] = {}
        self._shell = ""  # the id of the process that reads the line
        self._sets_traps = False

    def add(self, text: str) -> None:
        with suppress(ValueError):  # something else wrote to the descriptor
            name, previous, kind, shell, codes, background, ends, command = text.split("\t", 7)
            numbers = [int(each) for each in codes.split()]
            before = self._notes.get(previous)
            note = _PartNote(name, before, kind == "end", numbers, background, int(ends), command)
            if len(self._notes) < 10 * _MOST_NOTES:
                self._notes[name], self._shell = note, shell

    def parts(self, exit_code: int | None) -> tuple[CommandPart, ...]:
        """Those that began, in order. Call it once. `exit_code` is the whole line's, and None if it was stopped."""
        if not _SEVERAL_PARTS.search(self._line):
            return (CommandPart(_shown(self._line), exit_code),)
        notes = list(self._notes.values())
        own = [each for each in notes if each.process == self._shell]
        was_killed = exit_code is None or exit_code > 128
        for note in notes:
            self._place(note)
        for note in notes:
            # After a signal the EXIT trap still runs, and sees the codes of an earlier command.
            is_stale = was_killed and note.is_in_a_trap and note.codes[-1:] != [exit_code]
            if not is_stale and (previous := _ended_before(note)):
                _settle(previous.pipeline, note)
                self._settle_leading_group(previous.pipeline, note)
        if own and own[-1].command.startswith("exec ") and not own[-1].is_in_a_trap:
            own[-1].exit_code = exit_code
        parts = [each for each in notes if not (each.is_in_a_trap or _NO_CODE_OF_ITS_OWN.match(each.command))]
        return tuple(CommandPart(_shown(each.command), each.exit_code) for each in parts[-_MOST_PARTS:])

    def _settle_leading_group(self, pipeline: list[_PartNote], after: _PartNote) -> None:
        """In `{ a; b; } | c` no note follows `b`, but its code is the group's."""
        before = pipeline[0].previous
        if not pipeline[0].is_fed or pipeline[-1].feeds_next or len(after.codes) != len(pipeline) + 1:
            return
        notes = self._notes.values()
        forks = {each.process for each in notes if each.previous is before} - {after.process}
        if len(forks) == 1 and not _HAS_CONDITION.search(self._line):
            last = [each for each in notes if each.process in forks][-1]
            if not (last.is_settled or last.pipe_ends):
                last.exit_code = after.codes[0]

    def _place(self, note: _PartNote) -> None:
        previous, note.pipeline = note.previous, [note]
        self._sets_traps |= note.command.startswith("trap ")
        note.is_in_a_trap = "_evener_note" in note.command  # in a trap, bash names that or repeats the latest command
        if previous is None or previous.process != note.process:
            return
        if note.is_end:
            note.is_in_a_trap = previous.is_in_a_trap = True
        elif previous.feeds_next and note.is_fed:
            previous.pipeline.append(note)
            note.pipeline = previous.pipeline
        elif self._sets_traps and note.command == previous.command:
            note.is_in_a_trap = True


def _ended_before(note: _PartNote) -> _PartNote | None:
    """The last part of the pipeline whose codes `note` holds."""
    previous = note.previous
    if previous is None or previous.is_settled or previous.pipeline is note.pipeline:
        return None
    if previous.process != note.process and (previous.feeds_next or _is_substituted_in(note, previous)):
        return None
    sets_it_too = "<(" in previous.command or ">(" in previous.command
    return previous if note.latest_background == previous.latest_background or sets_it_too else None


def _settle(pipeline: list[_PartNote], after: _PartNote) -> None:
    """A group or a loop in a pipeline has a code too, but no note: the parts on each side of it count from that end."""
    first, last, codes = pipeline[0], pipeline[-1], after.codes
    for each in pipeline:
        each.is_settled = True
    groups = len(codes) - len(pipeline)
    if groups < [first.is_fed, last.feeds_next].count(True):
        return
    if not groups:
        known = list(zip(pipeline, codes, strict=True))
    else:
        known = [] if first.is_fed else [(first, codes[0])]
        if last.is_fed and not last.feeds_next:
            known.append((last, codes[-1]))
    for each, code in known:
        if each.pipe_ends or not groups:
            each.exit_code = code


def _shown(command: str) -> str:
    whole = hide(command.replace("\r", "\n").strip())
    if len(command) <= _LONGEST_COMMAND:
        return whole
    return whole[:_LONGEST_COMMAND].rpartition(" ")[0] + " …"  # its last word may be the start of a secret


def _is_substituted_in(note: _PartNote, outer: _PartNote) -> bool:
    start = _SUBSTITUTION.search(outer.command)
    is_cut = len(outer.command) > _LONGEST_COMMAND
    return is_cut or (start is not None and note.command.partition(" ")[0] in outer.command[start.end() :])
