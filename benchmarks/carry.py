"""What carrying 200 skills puts on a real ssh link. Run with `python -m benchmarks.carry`; it needs sshd."""

from __future__ import annotations

import os
import sys
import tempfile
import time
from pathlib import Path

from tests.support.agent import skills_in
from tests.support.files import write, write_skill
from tests.support.model_server import ModelStub
from tests.support.sshd import Sshd
from tests.support.tui import in_terminal

SKILLS = 200
TARGET_BYTES = 5000


def connect(label: str, sshd: Sshd, stub: ModelStub, *flags: str, until: Path | None = None) -> int:
    """One run of the TUI that sends a message with a skill. Gives the bytes that left the laptop."""
    sshd.bytes_up = sshd.bytes_down = 0
    stub.requests.clear()
    with in_terminal(Path.home(), "--host", "box", *flags, stub=stub) as terminal:
        began = time.perf_counter()
        terminal.wait_until(lambda: until is None or len(list(until.glob("carried-*/skills/*"))) == SKILLS)
        carried = time.perf_counter() - began
        time.sleep(2)  # as a person would
        terminal.send("/skill-0 go\r")
        began = time.perf_counter()
        terminal.wait_until(lambda: bool(stub.requests))
        waited = time.perf_counter() - began
        terminal.wait_for("delivered whole")
        terminal.send("/quit\r")
        terminal.wait_for_exit()
    if not skills_in(stub.requests[0]):
        sys.exit("The skill was not delivered.")
    print(f"| {label} | {sshd.bytes_up:,} | {sshd.bytes_down:,} | {carried:.1f} s | {waited * 1000:.0f} ms |")
    return sshd.bytes_up


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, Sshd(Path(scratch, "sshd")) as sshd, ModelStub() as stub:
        for name in [name for name in os.environ if name.startswith(("XDG_", "EVENER_"))]:
            del os.environ[name]
        os.environ.update(HOME=scratch, PATH=f"{sshd.bin}:{os.environ['PATH']}")
        print("| Connection | Bytes sent | Bytes received | Until all are there | Enter to the model |")
        print("|---|---|---|---|---|")
        hosts_own = write_skill(sshd.home / "skills", "skill-0")
        without = connect("With none", sshd, stub)
        hosts_own.unlink()
        root, state = Path(scratch, ".agents/skills"), sshd.home / ".local/state/evener-tui"
        for number in range(SKILLS):
            body, about = f"Step {number}: read the code, then test it.\n" * 200, "Use it for this kind of care. " * 6
            folder = write_skill(root, f"skill-{number}", body, description=about).parent
            write(folder / "reference.md", f"Fact {number}.\n" * 400)
            write(folder / "scripts/run.sh", f"echo {number}\n")
        connect(f"The first, with {SKILLS}", sshd, stub, "--carry", until=state)
        second = connect("The second", sshd, stub, "--carry")
        write(root / "skill-0/scripts/run.sh", "echo edited\n")
        connect("After an edit", sshd, stub, "--carry")
    verdict = "met" if second - without < TARGET_BYTES else "missed"
    print(f"\nThe second sends {second - without:,} bytes more than one with none; under {TARGET_BYTES:,}: {verdict}")


if __name__ == "__main__":
    main()
