"""Telling the model where the output is that a result had no room for."""

from __future__ import annotations

from evener_tui.sandbox.output import Output
from evener_tui.sandbox.workspace import Workspace
from evener_tui.tools.files.places import name_of
from evener_tui.tools.tool import Call

_PIECE = 1 << 20  # bytes


def read_output(output: Output, workspace: Workspace) -> tuple[str, list[str]]:
    """What is new in `output`, and a note if that is cut."""
    text, cut = output.read()
    return text.removesuffix("\n"), [_where_the_rest_is(output, workspace)] if cut else []


def fitted(text: str, call: Call) -> str:
    """As a command's output: what a result has no room for goes to a file."""
    return fitted_through(call.jobs.output(call.output_limit), text, call.workspace)


def fitted_through(output: Output, text: str, workspace: Workspace) -> str:
    data = text.encode(errors="replace")
    for start in range(0, len(data), _PIECE):
        output.add(data[start : start + _PIECE])
    output.close()
    return with_notes(*read_output(output, workspace))


def _where_the_rest_is(output: Output, workspace: Workspace) -> str:
    file = output.file
    if file is None or file.path is None:
        return f"The rest was not kept: {file.problem}." if file and file.problem else "The rest was not kept."
    if not file.path.exists():
        return "The rest was not kept: newer output took its room."
    what = "More of both ends" if file.left_out else "The whole output"
    return f"{what} is in {name_of(workspace, file.path)}: use read_file or grep."


def with_notes(text: str, notes: list[str]) -> str:
    return "\n".join(filter(None, [text, *(f"[{note}]" for note in notes)]))
