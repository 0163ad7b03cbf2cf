"""A draft on the wire, on disk and in $EDITOR."""

import msgspec
import pytest

from evener_tui.client.draft import Chip, Draft, Paste, Picture
from evener_tui.client.draft_items import from_items, to_items
from evener_tui.client.draft_record import DraftRecord, from_record
from evener_tui.client.rewriting import rewritten
from evener_tui.protocol.items import CommandItem, ImageItem, Mention, SkillItem, TextItem

TIDY, TIDY_COMMAND = Chip("skill", "tidy"), Chip("command", "tidy")
IMAGE = ImageItem("image/png", "AAAA", "a.png")


def restored(**record):
    return from_record(msgspec.convert(record, DraftRecord), lambda _: IMAGE)


def test_selections_follow_the_text_and_images_with_utf16_offsets():
    draft = Draft.of(["🙂 ", Picture(IMAGE), " ", Paste("a\nb\n"), TIDY, " not /tidy ", TIDY_COMMAND, " ", TIDY])
    mentions = (Mention("skill", "tidy", 22), Mention("command", "tidy", 38), Mention("skill", "tidy", 44))
    text = TextItem("🙂 [image: a.png] a\nb\n/tidy not /tidy /tidy /tidy", mentions)
    assert to_items(draft) == (text, IMAGE, SkillItem("tidy"), CommandItem("tidy"))


def test_a_selection_with_no_prose_is_written_out():
    assert from_items((SkillItem("tidy"),)) == Draft.of([TIDY])
    assert from_items((TextItem("go"), IMAGE, SkillItem("tidy"))) == Draft.of(["go ", Picture(IMAGE), " ", TIDY])


def test_a_mention_alone_selects_nothing():
    assert from_items((TextItem("/tidy", (Mention("skill", "tidy", 0),)),)) == Draft("/tidy")


def test_without_mentions_neither_a_kind_nor_one_of_two_references_is_guessed():
    twice = 'say "/tidy" or /tidy'
    assert from_items((TextItem(twice), SkillItem("tidy"))) == Draft.of([f"{twice} ", TIDY])
    both = from_items((TextItem("use /tidy"), SkillItem("tidy"), CommandItem("tidy")))
    assert both == Draft.of(["use /tidy ", TIDY, " ", TIDY_COMMAND])


def test_names_alone_make_every_whole_reference_a_chip():
    draft = restored(text="/tidy, /tidy-up, a/tidy and /tidy", skillNames=["tidy"])
    assert draft == Draft.of([TIDY, ", /tidy-up, a/tidy and ", TIDY])


@pytest.mark.parametrize("text", ["", "/tid", "/tidyx", "gone, but /tidy elsewhere"])
def test_a_name_whose_reference_is_gone_does_not_come_back(text):
    draft = restored(text=text, skillNames=["tidy"], mentions=[{"kind": "skill", "name": "tidy", "offset": 0}])
    assert draft == Draft(text)


def test_merging_unions_the_selections():
    merged = Draft.of([TIDY, " mine"]).merged(Draft.of(["theirs ", TIDY, " ", TIDY_COMMAND]))
    assert to_items(merged)[1:] == (SkillItem("tidy"), CommandItem("tidy"))
    assert merged.expanded() == "/tidy mine\ntheirs /tidy /tidy"
    assert merged.merged(Draft.of([TIDY])) == merged


@pytest.mark.parametrize(
    ("before", "text", "after"),
    [
        (["use ", TIDY, " now"], "🙂 please use /tidy now", ["🙂 please use ", TIDY, " now"]),
        ([TIDY, " one two three"], "one two three /tidy", ["one two three ", TIDY]),
        (["use ", TIDY, " not /tidy"], "use not /tidy", ["use not /tidy"]),
        (["not /tidy but ", TIDY, " ok"], "but /tidy ok", ["but ", TIDY, " ok"]),
        (["use ", TIDY, " now"], "use /tidy now, or /tidy and /lint", ["use ", TIDY, " now, or /tidy and /lint"]),
        (["use ", TIDY], "use /tidyup", ["use /tidyup"]),
        ([TIDY, " ", TIDY_COMMAND], "/tidy and /tidy", [TIDY, " and ", TIDY_COMMAND]),
        (["a ", Paste("x\ny\n"), Picture(IMAGE)], "b x\ny\n[image: a.png]", ["b ", Paste("x\ny\n"), Picture(IMAGE)]),
        (["a ", Paste("x\ny\n")], "a x\nz\n", ["a x\nz\n"]),
    ],
)
def test_an_edit_of_the_text_keeps_chips_whose_labels_remain_and_selects_nothing_new(before, text, after):
    assert rewritten(Draft.of(before), text) == Draft.of(after)


def test_a_chip_survives_an_edit_of_a_very_long_draft():
    long = " /tidy" + " word" * 30_000
    assert rewritten(Draft.of([TIDY, long]), f"/tidy{long} more") == Draft.of([TIDY, f"{long} more"])
