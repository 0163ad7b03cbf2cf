import importlib
import os
import sys
import tempfile
from pathlib import Path

import atheris

from tests.fuzz import HARNESSES

if len(sys.argv) < 2 or sys.argv[1] not in HARNESSES:
    sys.exit(f"usage: python -m tests.fuzz {'|'.join(HARNESSES)} [libFuzzer's flags]")

home, path = Path(tempfile.mkdtemp(prefix="evener-fuzz-")), os.environ["PATH"]
os.environ.clear()
os.environ.update(HOME=str(home), PATH=path)
with atheris.instrument_imports(include=["evener_tui"]):
    harness = importlib.import_module(f"tests.fuzz.{sys.argv[1]}")

corpus = home / "corpus"
corpus.mkdir()
for number, seed in enumerate(harness.SEEDS):
    (corpus / str(number)).write_bytes(seed)
limits = ["-rss_limit_mb=1024", "-timeout=10", f"-artifact_prefix={home}/"]
atheris.Setup([sys.argv[0], *limits, *sys.argv[2:], str(corpus)], harness.check)
atheris.Fuzz()
