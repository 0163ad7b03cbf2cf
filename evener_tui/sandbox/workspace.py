"""Where a session's tools work, and under which rules."""

from __future__ import annotations

import tempfile
import threading
from dataclasses import dataclass, field
from pathlib import Path

from evener_tui.config.options import Permissions, SandboxMode

_MAKING_TEMP = threading.Lock()


@dataclass
class Workspace:
    """The fields may be assigned at any time: each call works out its rules from them afresh."""

    cwd: Path
    project: Path  # the repository's root, or `cwd`
    permissions: Permissions = "ask"
    sandbox: SandboxMode = "off"
    network: bool = True
    readable_roots: tuple[Path, ...] = ()  # the setting, and the bundled skills
    hidden_variables: frozenset[str] = frozenset()  # they hold keys, so no child process gets them

    # The digest of each file as the model last read or wrote it.
    seen: dict[Path, bytes] = field(default_factory=dict, init=False, repr=False, compare=False)
    _temp: tempfile.TemporaryDirectory[str] | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def temp(self) -> Path:
        """The folder that the sandbox shows as /tmp. It is made on first use."""
        with _MAKING_TEMP:
            if self._temp is None:
                self._temp = tempfile.TemporaryDirectory(prefix="evener-tui-", ignore_cleanup_errors=True)
            return Path(self._temp.name).resolve()

    def check(self) -> None:
        """Raises `Problem` if the sandbox or the network cut cannot be enforced here."""
        from evener_tui.sandbox.bubblewrap import try_out  # it imports this module

        try_out(self)

    def close(self) -> None:
        if self._temp is not None:
            self._temp.cleanup()
            self._temp = None
