"""Where other programs keep the user's credentials."""

from __future__ import annotations

import os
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
    home = Path.home()
    places = [home / name for name in _IN_HOME]
    for config in dict.fromkeys((str(home / ".config"), os.environ.get("XDG_CONFIG_HOME", ""))):
        if os.path.isabs(config):
            places += [Path(config, name) for name in _IN_CONFIG]
    if os.path.isabs(claude := os.environ.get("CLAUDE_CONFIG_DIR", "")):
        places.append(Path(claude, ".credentials.json"))
    return places
