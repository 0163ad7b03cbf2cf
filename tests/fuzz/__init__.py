"""Fuzzing our own parsers. Each harness has `SEEDS`, and a `check(data)` that raises on a finding.

pip install atheris
python -m tests.fuzz HARNESS -max_total_time=60
"""

HARNESSES = (
    "frontmatter",
    "expansion",
    "reload_block",
    "paste",
    "journal",
    "wire",
    "commands",
    "rule_text",
    "hook_output",
)
