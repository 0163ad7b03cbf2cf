"""Standing instructions that came as an option, as with `run --instructions`. They are in the system prompt."""

from __future__ import annotations

from evener_tui.config.options import Options
from evener_tui.extensions.environment.standing import StandingFile
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.providers.tokens import estimate
from evener_tui.session.instructions.attachments import with_secrets_hidden


def given_files(options: Options) -> list[StandingFile]:
    """None has a `source`: its file may be on another machine, and is not read again."""
    files = []
    for name, text in options.instructions.items():
        shown, cut = with_secrets_hidden(text)
        remark = "standing instructions" if shown.strip() else "it is empty"
        entry = Instruction("standing_file", name, "permanent", "", digest_of(shown), estimate(shown), remark, cut)
        files.append(StandingFile(entry, shown))
    return files
