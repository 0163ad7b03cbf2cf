"""What a hidden home folder must still show, so that the user's own tools run.

An omission is silent, and can do harm: uv deletes and rebuilds a `.venv` whose Python it cannot see.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.credentials import credential_places
from evener_tui.system.paths import real

_IN_HOME = (
    *(".pyenv", ".virtualenvs", ".local/lib", ".local/pipx", ".rye", ".pixi/envs", ".conda/envs", ".python-version"),
    *(".nvm", ".volta", ".fnm", ".nodenv", ".bun/bin", ".deno/bin", ".node-version", ".nvmrc"),
    *(".rustup", ".cargo/bin", ".cargo/env", ".cargo/registry", ".cargo/git", "go/bin", "go/pkg/mod", "sdk", ".goenv"),
    *(".asdf", ".tool-versions", ".sdkman/candidates", ".jenv", ".m2/repository", ".rbenv", ".rvm", ".gem/ruby"),
    *(".ghcup", ".opam", ".nix-profile", ".cache/puppeteer"),
)
_IN_DATA = ("uv/python", "uv/tools", "pipx", "virtualenvs", "hatch/env", "pypoetry/venv", "mise", "fnm", "pnpm", "gem")
# Each of these variables names a toolchain, or the certificates that a company's proxy needs.
_NAMED_BY = (
    *("PYENV_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PYTHON_INSTALL_DIR", "UV_TOOL_DIR", "PIPX_HOME", "WORKON_HOME"),
    *("NVM_DIR", "VOLTA_HOME", "FNM_DIR", "RUSTUP_HOME", "GOROOT", "JAVA_HOME", "ASDF_DATA_DIR", "MISE_DATA_DIR"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PIP_CERT"),
    *("GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"),
)
# A folder that has one of these beside its `bin` is an installation, whose programs may need any part of it.
_MARKS = ("pyvenv.cfg", "conda-meta", "lib/node_modules", "lib/rustlib", "pkg/tool", "lib/jvm.cfg", "lib/py*/os.py")
_ENVIRONMENTS = (".venv", "venv", "env")
_MOST_HOPS = 40  # as the kernel has it


def toolchain_paths(workspace: Workspace) -> list[Path]:
    """What exists of them, each spelled as a program would reach it. None is a credential, or holds the home folder."""
    home, project = Path.home(), real(workspace.project)
    data = user_folder("XDG_DATA_HOME", ".local/share")
    named = [*(f"{home}/{name}" for name in _IN_HOME), *(f"{data}/{name}" for name in _IN_DATA)]
    named += filter(os.path.isabs, (os.environ.get(name, "") for name in _NAMED_BY))
    on_path = [folder for folder in os.get_exec_path() if os.path.isabs(folder) and os.path.isdir(folder)]
    changed = [os.stat(folder).st_mtime_ns for folder in on_path]
    # A command can point a link in the project anywhere. So those are followed only to an installed Python.
    pythons = [path for environment in _environments(workspace) for path in _for_python(environment / "bin/python")]
    return _shown(tuple(filter(os.path.exists, named)), tuple(on_path), tuple(pythons), project, (home, *changed))


@lru_cache(maxsize=8)
def _shown(
    named: tuple[str, ...], on_path: tuple[str, ...], pythons: tuple[Path, ...], project: Path, circumstances: object
) -> list[Path]:
    """Following every link on PATH takes longer than a short command, so it is done when `circumstances` change."""
    found = [*map(Path, named)]
    for folder in map(Path, on_path):
        if not is_in_project(folder, project):
            found += _for_programs_in(folder)
    found = [path for path in found if os.path.exists(path) and not is_in_project(path, project)]
    home, closed = real(Path.home()), [real(place) for place in (project, *credential_places())]
    targets = {
        path: target
        for path in (*found, *pythons)
        if not home.is_relative_to(target := real(path)) and not any(map(target.is_relative_to, closed))
    }
    plain = {path for path, target in targets.items() if path == target}
    return [path for path in targets if path not in plain or plain.isdisjoint(path.parents)]


def user_folder(variable: str, usual: str) -> Path:
    """Where `variable` says, or else at `usual` in the home folder."""
    named = os.environ.get(variable, "")
    return Path(named) if os.path.isabs(named) else Path.home() / usual


def is_in_project(path: Path, project: Path) -> bool:
    """Whether the way to it leads through the project, where a command could change it."""
    if (target := real(path)) == path:
        return target.is_relative_to(project)
    return any(real(level).is_relative_to(project) for level in (path, *path.parents))


def _for_programs_in(folder: Path) -> Iterator[Path]:
    yield folder
    if installation := _installation(folder):
        yield installation
        return
    if not folder.is_relative_to(Path.home()):
        return
    if folder.name == "bin":
        yield from (folder.parent / "lib", folder.parent / "libexec")
    with suppress(OSError), os.scandir(folder) as entries:
        for link in [Path(entry) for entry in entries if entry.is_symlink()]:
            for hop in _hops(link)[1:]:
                yield _installation(hop.parent) or hop


def _environments(workspace: Workspace) -> list[Path]:
    names = (*_ENVIRONMENTS, os.environ.get("VIRTUAL_ENV"), os.environ.get("UV_PROJECT_ENVIRONMENT"))
    found = [level / name for level in {workspace.project, workspace.cwd} for name in names if name]
    with suppress(OSError):
        found += sorted(workspace.project.glob("*/.venv"))  # such as `backend/.venv`
    return found


def _for_python(program: Path) -> Iterator[Path]:
    if not os.path.exists(program):
        return
    hops = _hops(program)
    with suppress(OSError, ValueError):  # an environment made with `--copies` names its Python only here
        settings = program.parents[1] / "pyvenv.cfg"
        if settings.is_file() and settings.stat().st_size < 1 << 16:
            lines = (line.partition("=") for line in settings.read_text().splitlines())
            hops += [Path(value.strip(), "python") for key, _, value in lines if key.strip() == "home"]
    for hop in filter(Path.is_absolute, hops):
        if installation := _installation(hop.parent):
            yield installation
        elif hop.is_symlink() and _installation(real(hop).parent):
            yield hop


def _hops(link: Path) -> list[Path]:
    """`link`, what it points to, and so on."""
    hops = [link]
    while len(hops) < _MOST_HOPS and os.path.islink(hops[-1]):
        hops.append(Path(os.path.normpath(real(hops[-1].parent) / os.readlink(hops[-1]))))
    return hops


def _installation(programs: Path) -> Path | None:
    root = programs.parent
    if programs.name not in ("bin", "condabin") or real(root) in (real(Path.home()), real(Path.home() / ".local")):
        return None
    with suppress(OSError):
        if any(any(root.glob(mark)) for mark in _MARKS):
            return root
    return None
