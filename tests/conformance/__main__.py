"""Runs the scenarios that each revision requires of a client, and prints the score. Its argument is the suite's folder.

The suite listens on every interface, so this must run in a network namespace of its own.
"""

import fcntl
import os
import re
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

SIOCGIFFLAGS, SIOCSIFFLAGS, IFF_UP = 0x8913, 0x8914, 1
# We host no client metadata document, so the suite warns that we registered instead.
EXPECTED_FAILURES = {"auth/basic-cimd"}


def run(suite, revision, scenario):
    command = ["node", suite / "dist/index.js", "client", "--command", f"{sys.executable} -m tests.conformance.client"]
    with tempfile.TemporaryDirectory() as home:
        return subprocess.run(
            [*command, "--scenario", scenario, "--spec-version", revision],
            env={"PATH": os.environ["PATH"], "HOME": home},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )


def main(suite, only=""):
    if [name for _, name in socket.if_nameindex() if name != "lo" and is_up(name)]:
        sys.exit("Run this under `unshare -rn`, as `make conformance` does.")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    unexpected = 0
    for file in sorted(Path(suite).glob("requirements/*.yaml")):
        scenarios = [each for each in yaml.safe_load(file.read_text())["client"] if re.search(only, each)]
        passed = 0
        for scenario in scenarios:
            done = run(Path(suite), file.stem, scenario)
            passed += not done.returncode
            print("FAIL" if done.returncode else "ok  ", file.stem, scenario, flush=True)
            if done.returncode and scenario not in EXPECTED_FAILURES:
                unexpected += 1
                print(done.stdout[-2500:])
        print(f"{file.stem}: {passed} of {len(scenarios)} scenarios pass\n")
    return bool(unexpected)


def is_up(interface):
    with socket.socket() as any_socket:
        flags = fcntl.ioctl(any_socket, SIOCGIFFLAGS, struct.pack("16s24x", interface.encode()))
    return struct.unpack_from("16sH", flags)[1] & IFF_UP


sys.exit(main(*sys.argv[1:]))
