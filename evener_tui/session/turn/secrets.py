"""What a tool call needs so that secrets stay hidden, and no mark is taken for a value."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from evener_tui.config.keys import holds_key
from evener_tui.config.secrets import find_secrets_in, known_secrets
from evener_tui.protocol.results import Approval
from evener_tui.rules.effects import Calls, Effect, Fetches, Invokes, Reads, Runs
from evener_tui.system.secrets import MARK
from evener_tui.tools.files.secret_marks import WAY_ROUND
from evener_tui.tools.tool import ToolError

_MOST_FILES = 20  # of one command


def check_call(arguments: str, effects: Sequence[Effect]) -> None:
    """Refuses a mark that would leave as it is, and takes in the secrets of the files that a command names. Blocks."""
    if any(isinstance(each, Runs | Calls | Fetches) for each in effects) and (mark := MARK.search(_plainly(arguments))):
        raise ToolError(f"This call holds {mark[0]}, so it was not made. {WAY_ROUND}")
    for runs in (each for each in effects if isinstance(each, Runs)):
        reads = [*runs.redirects, *(each for part in runs.parts for each in part.reads or ())]
        named = [each.path for each in reads if isinstance(each, Reads)]
        named += [Path(path.decode(errors="surrogateescape")) for path in sorted(runs.footprint.mentioned)]
        find_secrets_in(*named[:_MOST_FILES])


def may_bring_more(effects: Sequence[Effect]) -> bool:
    """Whether new secrets may be in the project after the call. One with no effects may have waited for a job."""
    return not effects or not all(isinstance(each, Reads | Fetches | Invokes) for each in effects)


def hidden_in(approval: Approval, arguments: str) -> Approval:
    """What the model itself wrote is shown, or a project's `.env` could hide a part of a command from the user.

    A rule or a grant with a secret in it is not offered.
    """
    secrets, written = known_secrets(approval.body), _plainly(arguments)
    models_own = {each for each in secrets.found_in(approval.body) if json.dumps(each)[1:-1] in written}
    shown = {each for each in models_own if not holds_key(each)}
    approval = replace(approval, body=secrets.hide(approval.body, but=shown), reason=secrets.hide(approval.reason))
    if any(map(secrets.found_in, (approval.grant, *approval.rules))):
        return replace(approval, grant="", grant_label="only this call", rules=())
    return approval


def _plainly(arguments: str) -> str:
    """With no escape that JSON does not need."""
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(arguments))
    return arguments
