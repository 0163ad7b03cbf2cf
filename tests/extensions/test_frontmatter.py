"""The short way to read plain frontmatter agrees with PyYAML."""

import random
import string

from evener_tui.extensions.frontmatter import plain_fields
from evener_tui.extensions.frontmatter_yaml import read_block

KEYS = ("name", "description", "argument-hint", "no", "null", "a-", "Name", " name", "<<", "k" * 2000)
WORDS = ("true", "False", "NULL", "yes", "off", "y", "nan", "e5", "Tidy up", "2020-01-01", "1", "é", "\xa0", "\x85")
PIECES = (*WORDS * 6, *string.punctuation, *string.whitespace, *" " * 10, ": ", " #", "\n  ")


def test_a_plain_block_has_the_fields_that_yaml_finds():
    chance, plain = random.Random(0), 0
    for _ in range(20_000):
        keys = chance.choices(KEYS, k=chance.randint(0, 2))
        block = "".join(f"{key}: {''.join(chance.choices(PIECES, k=chance.randint(0, 4)))}\n" for key in keys)
        if (fields := plain_fields(block, 2)) is not None:
            assert (fields, False) == read_block(block, 2), block
            plain += 1
    assert plain > 500
