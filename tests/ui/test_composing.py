"""From keys in the composer to the request that the model receives."""

import base64

import pytest

from evener_tui.appwire.server import hosted
from evener_tui.cli.arguments import parse
from evener_tui.cli.tui_run import build_app
from evener_tui.client.draft import Chip, Draft
from evener_tui.protocol import methods as wire
from evener_tui.protocol.controls import RESERVED_NAMES
from evener_tui.session.store.journal import sessions_folder
from tests.support.agent import skills_in, text_in, texts_in
from tests.support.files import write, write_skill
from tests.support.model_server import Reply
from tests.support.tui import opened

pytestmark = pytest.mark.anyio
PNG = b"\x89PNG\r\n\x1a\n" + bytes(30)


@pytest.fixture(autouse=True)
def extensions(project):
    write_skill(project / "skills", "tidy", "Tidy $ARGUMENTS.\n", "allowed-tools: Read\n")
    write_skill(project / "skills", "style", "Be brief.\n")
    write_skill(project / "skills", "internal", extra="user-invocable: false\n")
    write(project / ".evener/commands/explain.md", "---\nargument-hint: [topic]\n---\nExplain <$ARGUMENTS>")


async def test_two_chips_inside_a_sentence_reach_the_model_whole(project, stub):
    async with opened(project, stub=stub) as tui:
        await tui.type("do /ti\nand /sty\tbut not /root-cause here\n")
        await tui.shows("✓ tidy delivered whole")
        await tui.shows("✓ style delivered whole")
    assert skills_in(stub.requests[0]) == [("tidy", "Tidy $ARGUMENTS.\n"), ("style", "Be brief.\n")]
    assert "do /tidy and /style but not /root-cause here" in text_in(stub.requests[0])


async def test_advisories_show_at_full_and_the_level_is_remembered(project):
    async with opened(project) as tui:
        await tui.press("ctrl+t")
        assert "detail: activity" in tui.text
        assert "allowed_tools_not_enforced" not in tui.text
        await tui.press("ctrl+t")
        assert "allowed_tools_not_enforced" in tui.text
    async with opened(project) as tui:
        assert "detail: full" in tui.text


async def test_what_the_menu_offers_and_where(project):
    async with opened(project) as tui:
        await tui.type("/e")
        assert "/export" in tui.text
        assert "[topic]" in tui.text
        assert "/internal" not in tui.text
        await tui.press("ctrl+u")
        await tui.type("so /e")
        assert "/explain" in tui.text
        assert "/export" not in tui.text
        await tui.press("ctrl+u")
        await tui.type("a/e")
        await tui.paste(" /e")
        assert "/explain" not in tui.text


async def test_a_loose_match_inside_a_sentence_is_not_taken_by_enter(project, stub):
    async with opened(project, stub=stub) as tui:
        await tui.type("look in /tdy")
        assert "About tidy" in tui.text
        await tui.press("enter")
        await tui.idle()
    assert (skills_in(stub.requests[0]), texts_in(stub.requests[0])[-1]) == ([], "look in /tdy")


async def test_a_leading_command_takes_a_folded_paste_as_its_argument(project, stub):
    pasted = "\n".join(f"line {n}" for n in range(500))
    async with opened(project, stub=stub) as tui:
        await tui.type("/expl\t")
        assert "/explain [topic]" in tui.text
        await tui.paste(pasted)
        assert "[paste: 500 lines]" in tui.text
        await tui.press("enter")
        await tui.idle()
    assert skills_in(stub.requests[0], "command") == [("explain", f"Explain <{pasted}>")]


async def test_a_command_chip_takes_no_arguments_and_its_expansion_is_a_key_away(project, stub):
    async with opened(project, stub=stub) as tui:
        await tui.type("/expl\n")
        assert "takes no arguments" in tui.text
        await tui.type("this\n")
        await tui.idle()
        assert "Explain <>" not in tui.text
        await tui.press("ctrl+o", "up", "enter")
        assert "Explain <>" in tui.text
    assert skills_in(stub.requests[0], "command") == [("explain", "Explain <>")]


async def test_an_unknown_leading_name_gets_a_quiet_suggestion(project):
    async with opened(project) as tui:
        await tui.type("/tiddy up")
        assert "Did you mean /tidy?" in tui.text


async def test_a_path_is_completed_and_an_image_travels_as_an_item(project, stub):
    write(project / "src/client.py", "")
    write(project / "shots/screen.png", PNG)
    async with opened(project, stub=stub) as tui:
        await tui.type("see @clie")
        await tui.shows("❯ @src/client.py")
        await tui.type("\tand @screen")
        await tui.shows("❯ @shots/screen.png")
        await tui.press("enter")
        await tui.shows("[image: shots/screen.png]")
        await tui.type("/tidy\t\n")
        await tui.idle()
    assert "see @src/client.py and [image: shots/screen.png] /tidy" in text_in(stub.requests[0])
    assert base64.b64encode(PNG).decode() in str(stub.requests[0])
    assert [name for name, _ in skills_in(stub.requests[0])] == ["tidy"]


async def test_keys_that_outrun_the_menu_and_typed_images_still_do_what_was_meant(project, stub):
    write(project / "zeta.py", "")
    write(project / "p.png", PNG)
    async with opened(project, stub=stub) as tui:
        await tui.type("@")
        await tui.shows("@p.png")
        await tui.type("zet\t@p.png and @none.png /tidy")
        await tui.press("left", "left", "enter", "enter")
        await tui.shows("none.png does not exist. Only its name was sent.")
        await tui.idle()
    assert "@zeta.py [image: p.png] and @none.png /tidy \n" in text_in(stub.requests[0])
    assert base64.b64encode(PNG).decode() in str(stub.requests[0])


@pytest.mark.parametrize(
    ("typed", "said", "kept"),
    [
        ("use /tidy here", "/tidy went as text", ""),
        ("/tiddy up", "Did you mean /tidy?", ""),
        ("/etc", "There is no /etc. Nothing was sent.", "/etc"),
        ("/etc\n", "❯ /etc preview", ""),
        ("/etc/hosts", "❯ /etc/hosts preview", ""),
        ("/help me fix this", "/help takes no arguments", "/help me fix this"),
    ],
)
async def test_a_slash_that_does_not_do_what_it_seems_to_says_so(project, typed, said, kept):
    async with opened(project) as tui:
        await tui.type(f"{typed}\n")
        await tui.shows(said)
        assert (tui.draft, tui.app.ending) == (Draft(kept), None)


async def test_a_failed_input_comes_back_with_its_chips_beside_what_is_there(project, stub):
    async with opened(project, stub=stub) as tui:
        await tui.type("do /tidy\t/style\t")
        (project / "skills/style/SKILL.md").unlink()
        await tui.type("\n")
        await tui.shows("Not sent.")
        await tui.type("also")
        await tui.press("ctrl+r")
        assert tui.draft == Draft.of(["also\ndo ", Chip("skill", "tidy"), " ", Chip("skill", "style"), " "])
        await tui.press("f2")
        await tui.shows("Palette")
        await tui.type("reload\n")
        await tui.shows("skill style removed")
        await tui.shows("The catalog no longer backs this skill")
    assert stub.requests == []


async def test_a_target_without_the_capability_refuses_before_anything_is_written(project, monkeypatch):
    monkeypatch.setattr(hosted, "CAPABILITIES", wire.Capabilities(skill_input=True))
    async with opened(project) as tui:
        await tui.type("do /explain\t\n")
        await tui.shows("does not accept selections")
        assert tui.draft.atoms == (Chip("command", "explain"),)
    assert not sessions_folder().exists()


async def test_a_refused_key_is_explained_and_enter_tries_again(project, stub):
    replies = iter([Reply(status=401, error="bad key"), Reply("welcome")])
    stub.script = lambda _: next(replies)
    async with opened(project, stub=stub) as tui:
        await tui.type("my words\n")
        await tui.shows("bad key")
        await tui.shows("Enter on an empty draft tries again")
        await tui.press("enter")
        await tui.shows("welcome")
    assert text_in(stub.requests[1]).count("my words") == 1


async def test_a_bad_setting_keeps_the_draft_until_it_is_mended(project, home):
    launch = write(home / ".config/evener/launch.toml", "permissions = 3\n")
    async with opened(project) as tui:
        await tui.shows("`permissions` must be one of")
        await tui.type("my words\n")
        await tui.until(lambda: tui.draft == Draft("my words"))
        launch.unlink()
        await tui.press("enter")
        await tui.shows("❯ my words preview is not a language model")


async def test_ctrl_c_clears_undoably_and_history_holds_chips_across_runs(project):
    async with opened(project) as tui:
        await tui.type("do /tidy\t")
        await tui.press("ctrl+c")
        assert tui.draft == Draft()
        await tui.press("ctrl+z", "enter")
        await tui.idle()
    async with opened(project) as tui:
        await tui.press("up")
        assert tui.draft == Draft.of(["do ", Chip("skill", "tidy"), " "])
        assert tui.app.composing.menu is None


async def test_every_built_in_runs_and_is_known_to_the_linter(project):
    controls = build_app(parse([])).controls.by_name
    assert len(RESERVED_NAMES) == 17
    assert controls.keys() >= RESERVED_NAMES
    said = {
        "help": "Ctrl+J, Shift+Enter",
        "status": "Permissions ask",
        "skills": "internal never loaded · model only",
        "context": "reserve for the answer",
        "model": "Add a provider",
        "detail": "rows open",
        "theme": "dark text",
        "compact": "nothing to compact",
        "queue": "queue is empty",
        "steer": "nothing to steer",
        "trust": "It is not trusted",
        "resume": "no stored sessions",
        "detail most": "no detail level called most",
    }
    async with opened(project) as tui:
        for name, words in said.items():
            await tui.type(f"/{name}\n")
            await tui.shows(words)
            await tui.press("escape", "ctrl+u")


async def test_a_mistyped_name_on_its_own_is_held_back_once(project, stub):
    async with opened(project, stub=stub) as tui:
        await tui.type("/stauts\n")
        await tui.shows("Did you mean /status? Nothing was sent.")
        assert tui.draft == Draft("/stauts")
        await tui.press("enter")
        await tui.idle()
    assert [texts_in(request)[-1] for request in stub.requests] == ["/stauts"]


async def test_tab_gives_a_leading_command_chip_the_text_after_it(project, stub):
    async with opened(project, stub=stub) as tui:
        await tui.type("/expl\n")
        assert "Tab passes" not in tui.text
        await tui.type("42")
        assert "A chip gets no arguments. Tab passes" in tui.text
        await tui.type("\t1\n")
        await tui.idle()
        assert "with no arguments" not in tui.text
        await tui.type("/expl\n7\n")
        await tui.shows("tokens · with no arguments")
        await tui.idle()
    assert skills_in(stub.requests[-1], "command") == [("explain", "Explain <421>"), ("explain", "Explain <>")]


@pytest.mark.parametrize(("name", "body"), [("plain", "No placeholder."), ("status", "Hidden when typed: $1")])
async def test_tab_leaves_a_chip_whose_typed_form_would_be_no_better(project, name, body):
    write(project / f".evener/commands/{name}.md", body)
    async with opened(project) as tui:
        await tui.type(f"x /{name}\t")
        await tui.press("home", "delete", "delete", "end", "4", "tab")
        assert (tui.draft, "Tab passes" in tui.text) == (Draft.of([Chip("command", name), " 4"]), False)


async def test_the_menu_shows_the_highlighted_rows_whole_name_and_description(project):
    name, description = "a-" + "very-" * 10 + "long-name", " ".join(f"word{n}" for n in range(140))
    write(project / "skills/long/SKILL.md", f"---\nname: {name}\ndescription: {description}\n---\n")
    async with opened(project) as tui:
        await tui.type("/")
        await tui.shows(f"❯ /{name} skill {description}")
        await tui.press("down")
        assert "word139" not in tui.text
