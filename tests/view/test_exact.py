"""Text under approval hides nothing, whatever it holds and however it wraps."""

import re
import sys
from unicodedata import category

import regex
from hypothesis import given
from hypothesis import strategies as st

from evener_tui.view.exact import exact_rows, revealed
from evener_tui.view.styled import plain, width_of


def read_back(rows):
    """What a careful reader would take the rows to say."""
    text = "".join(map(plain, rows)).replace("⇥   ", "\t").replace("␣", " ")
    text = re.sub("[␀-␟]", lambda mark: chr(ord(mark[0]) - 0x2400), text)
    return re.sub(r"‹U\+(\w+)›", lambda mark: chr(int(mark[1], 16)), text)


@given(st.text(st.sampled_from(" \t\r\n\u200b\u0301\xa0␣⇥東a#\\") | st.characters(), max_size=80), st.integers(10, 40))
def test_the_rows_fit_and_read_back_as_the_text(text, width):
    rows = exact_rows([(text, "")], width)
    assert read_back(rows) == text
    assert all(width_of(row) <= width for row in rows)
    assert not any(plain(row).replace("⇥   ", "⇥").endswith(" ") for row in rows)
    assert not any(plain(row).startswith(" ") for row in rows[1:])


def test_every_character_that_draws_nothing_is_marked():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    blank = regex.findall(r"[\p{Default_Ignorable_Code_Point}\p{White_Space}\p{Cc}\p{Cf}\u2800]", everything)
    assert [each for each in blank if each in plain(revealed([(f"a{each}b", "")]))] == [" "]
    accents = [each for each in everything[:0x20000] if category(each)[0] == "M"]
    assert [each for each in accents if each in plain(revealed([(f" {each}#", "")]))] == []


def test_ordinary_writing_is_left_alone():
    text = "cafe\u0301 naïve 東京 हिन्दी 🙂"
    assert plain(revealed([(text, "")])) == text
