"""Every version of every stored format has a sample here. The tests of each feature use them as a user would."""

import json
import pkgutil
from importlib import import_module
from pathlib import Path

import msgspec
import pytest

import evener_tui
from evener_tui.changes import contents, under_way, writers
from evener_tui.extensions.plugins.installed import INSTALLED_VERSION
from evener_tui.protocol import events
from evener_tui.system import in_place
from evener_tui.system.files import StoredRecord, load_record
from evener_tui.tools.files import together

HERE = Path(__file__).parent
# By the class of the record. `{}` is the version.
SAMPLES = {
    "CarryAnswers": ["carry-{}/carry.json"],
    "_ParcelRecord": ["carry-{}/parcel.json"],
    "Choices": ["state-{}/choices.json"],
    "SavedAccounts": ["logins-{}/accounts.json"],
    "Label": ["changes-{}/labels/sample.json"],
    "_AddedSkills": ["skills-lock-{}/added.json"],
    "_DraftFile": ["draft-{}/draft.json", "draft-{}-files/draft.json"],
    "_ExportsFile": ["exports-{}/sample.json"],
    "_HistoryFile": ["history-{}.json", "history-{}-files.json"],
    "_Logins": ["mcp-{}/mcp-logins.json"],
    "_ProgressFile": ["progress-{}.json"],
    "_SavedRules": ["rules-{}/rules.json"],
    "_ShownFile": ["warnings-{}.json"],
    "_SkillSwitches": ["skill-switches-{}/skill-switches.json"],
    "_Switches": ["mcp-{}/mcp-switches.json"],
    "_TrustFile": ["state-{}/trust.json", "trust-{}-reviewed.json"],
}


def holds(saved, sample):
    """Whether all of `sample` is in `saved`, which may have more fields."""
    if isinstance(sample, dict):
        return all(holds(saved.get(key), value) for key, value in sample.items())
    if isinstance(sample, list):
        return len(saved) == len(sample) and all(map(holds, saved, sample))
    return saved == sample


def test_each_version_of_each_record_has_a_sample_that_is_read_whole():
    for module in pkgutil.walk_packages(evener_tui.__path__, "evener_tui."):
        if "(StoredRecord" in Path(module.module_finder.find_spec(module.name).origin).read_text():
            import_module(module.name)
    kinds = {kind.__name__: kind for kind in StoredRecord.__subclasses__() if kind.__module__.startswith("evener_tui")}
    assert sorted(kinds) == sorted(SAMPLES), "A new stored format needs a sample, and a row in docs/sessions.md."
    for name, kind in kinds.items():
        for path in (HERE / each.format(n + 1) for each in SAMPLES[name] for n in range(kind().version)):
            saved = json.loads(msgspec.json.encode(load_record(path, kind)))
            assert holds(saved, json.loads(path.read_text()) | {"version": saved["version"]}), path


@pytest.mark.parametrize(
    ("name", "first", "newest"),
    [
        ("journal", 1, events.FORMAT_VERSION),
        ("changes", 1, contents.FORMAT_VERSION),
        ("plugin-store", 2, INSTALLED_VERSION),
    ],
)
def test_each_version_of_the_other_formats_has_a_sample(name, first, newest):
    assert [version for version in range(first, newest + 1) if not (HERE / f"{name}-{version}").is_dir()] == []


@pytest.mark.parametrize(
    ("name", "codec", "kind"),
    [
        ("torn-write.json", msgspec.json, in_place._Note),
        ("torn.scratch", msgspec.json, in_place._ScratchNote),
        ("torn.patch", msgspec.json, together._PatchNote),
        ("writer", msgspec.json, writers.Writer),
        ("sample.under-way", msgspec.msgpack, under_way.UnderWay),
    ],
)
def test_the_notes_that_a_kill_leaves_are_read_whole(name, codec, kind):
    sample = (HERE / "notes-1" / name).read_bytes()
    assert holds(codec.decode(codec.encode(codec.decode(sample, type=kind))), codec.decode(sample))
