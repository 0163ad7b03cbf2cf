"""Where other programs keep the user's credentials."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path

_IN_HOME = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".vault-token"),
    *(".netrc", ".git-credentials", ".npmrc", ".pypirc", ".pgpass", ".Xauthority"),
    *(".cargo/credentials.toml", ".terraform.d/credentials.tfrc.json", ".cache/huggingface/token"),
    *(".local/share/keyrings", ".claude/.credentials.json", ".codex/auth.json"),
)
_IN_CONFIG = ("gh", "glab-cli", "gcloud", "op", "rclone", "sops", "git/credentials")


def credential_places() -> list[Path]:
    """Files and folders, which need not exist. The sandbox closes them, and the secrets in them are hidden."""
    return [*_places(Path.home(), os.environ.get("XDG_CONFIG_HOME", ""), os.environ.get("CLAUDE_CONFIG_DIR", ""))]


@cache
def _places(home: Path, moved_config: str, claude: str) -> tuple[Path, ...]:
    places = [home / name for name in _IN_HOME]
    for config in dict.fromkeys((str(home / ".config"), moved_config)):
        if os.path.isabs(config):
            places += [Path(config, name) for name in _IN_CONFIG]
    if os.path.isabs(claude):
        places.append(Path(claude, ".credentials.json"))
    return tuple(places)
