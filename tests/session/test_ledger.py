"""Commands, files, notes and standing files get the promise that skills have."""

import re
import threading

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import CommandItem, FileItem
from tests.session.scenes import REFUSED, endings, held_turn, notices, of, outcomes, prose, talk, write_plugin
from tests.support.agent import calls, running, skills_in, text_in
from tests.support.files import write, write_skill
from tests.support.model_server import Reply

pytestmark = pytest.mark.anyio


def command(project, name, body):
    return write(project / f".evener/commands/{name}.md", body)


def receipts(events):
    last = {event.invocation: event for event in of(ev.InstructionOutcome, events)}
    return [(each.instruction.kind, each.instruction.name, each.error_code or each.status) for each in last.values()]


def reads(project, count, tokens):
    for number in range(count):
        write(project / f"{number}.txt", prose(tokens, f"file{number}"))
    return [("read_file", {"file_path": f"{number}.txt"}) for number in range(count)]


async def test_a_command_and_a_large_prompt_are_whole_in_every_request_of_their_turn(project):
    command(project, "review", body := "One.\nTwo.\nThree.\nFour.\nFive.")
    async with running(project, window=50_000) as agent:
        agent.replies(*(Reply("", (each,)) for each in reads(project, 8, 4000)))
        events = await agent.send(diff := prose(28_500, "diff"), CommandItem("review"))
    assert (endings(events), len(of(ev.CompactionPublished, events)) > 1) == (["completed"], True)
    assert receipts(events) == [("command", "review", "delivered")]
    for request in agent.requests():
        assert (skills_in(request, "command"), diff in text_in(request)) == ([("review", body)], True)


async def test_markers_only_ever_enclose_a_whole_body_and_what_is_dropped_is_named(project, skills):
    command(project, "long", prose(6000, "step"))
    write_skill(skills, "tidy")
    write(skills / "tidy/references/more.md", prose(6000))
    write(project / "a.txt", "Attached.")
    async with running(project) as agent:
        agent.usually["summary"] = ""
        agent.replies(calls("read_file", file_path="skills/tidy/references/more.md"))
        await agent.send("/tidy", CommandItem("long"), FileItem("a.txt"))
        await talk(agent)
        (published,) = of(ev.CompactionPublished, await agent.compact())
        await agent.send("go on")
    assert published.extractive
    assert not re.search(r"</?\w+-[0-9a-f]{32}", text_in(agent.request))
    assert {each.label for each in published.dropped_instructions} == {
        "/long",
        "a.txt",
        "/tidy",
        "tidy/references/more.md",
    }


async def test_tool_results_give_way_to_the_input(project):
    command(project, "audit", "Audit it all.")
    async with running(project, window=32_000) as agent:
        agent.replies(Reply("", tuple(reads(project, 9, 4000))))
        events = await agent.send("the prompt", CommandItem("audit"))
    assert (endings(events), "results_left_out" in notices(events)) == (["completed"], True)
    sent = text_in(agent.request)
    assert (skills_in(agent.request, "command"), "the prompt" in sent) == ([("audit", "Audit it all.")], True)
    assert 0 < sent.count("This result was left out") < 9


async def test_an_input_that_a_smaller_window_cannot_hold_fails_its_turn_and_is_not_cut(project):
    async with running(project) as agent:
        agent.stub.pages["/v1/models"] = {"data": [{"id": "stub"}, {"id": "small", "context_length": 8192}]}
        agent.replies(calls("glob", pattern="*"), REFUSED)
        await agent.send(prose(9000))
        await agent.call(wire.MODEL_SET, name="openai-compatible/small")
        assert endings(await agent.do(wire.TURN_CONTINUE)) == ["context_budget"]
        assert len(agent.requests()) == 2
        assert endings(await agent.send("something small")) == ["completed"]


async def test_a_command_whose_compaction_was_interrupted_still_reaches_the_model(project):
    command(project, "c", body := prose(2500, "step").strip())
    async with running(project, window=16_000) as agent:
        await agent.send(prose(9000, "talk"))
        agent.replies(Reply(delay=60), to="summary")
        await agent.submit("/c")
        await agent.until(lambda: agent.requests("summary"))
        assert receipts(await agent.do(wire.TURN_INTERRUPT)) == []
        assert receipts(await agent.send("go on")) == [("command", "c", "delivered")]
    assert skills_in(agent.request, "command") == [("c", body)]


@pytest.mark.parametrize(
    ("body", "arguments", "travels"),
    [
        ("Fix issue $1.", "42 but leave the database", True),
        ("Spend under $5.", "the login page", True),
        ("$1$2$3$4$5$6$7$8$9", "a b c d e f g h i tenth", True),
        ("Compare $1 and $2.", "'a b' c", False),
        ("$1: $ARGUMENTS", "a b", False),
    ],
)
async def test_no_typed_word_is_lost(project, body, arguments, travels):
    command(project, "c", body)
    async with running(project) as agent:
        await agent.send(f"/c {arguments}")
    assert (f"/c {arguments}" in text_in(agent.request)) == travels


async def test_a_chip_of_a_command_with_placeholders_says_that_it_had_no_arguments(project):
    command(project, "fix", "Fix issue $1.")
    async with running(project) as agent:
        events = await agent.send("42", CommandItem("fix"))
    assert of(ev.InstructionOutcome, events)[-1].instruction.remark == "with no arguments"


@pytest.mark.parametrize(("window", "whole"), [(200_000, True), (32_000, False)])
async def test_an_inlined_file_goes_whole_or_the_user_is_told(project, window, whole):
    write(project / "big.txt", text := prose(11_500))
    plugin = write_plugin(project.parent, "pkg", show="@big.txt")
    async with running(project, window, plugin_dirs=(str(plugin),)) as agent:
        events = await agent.send("/show")
    assert (text in text_in(agent.request), "inlined_file_cut" not in notices(events)) == (whole, whole)
    assert [not each.instruction.cut for each in of(ev.InstructionOutcome, events)] == [whole] * 4


@pytest.mark.parametrize("first", ["user", "model"])
async def test_the_users_note_and_the_models_both_arrive(project, first):
    asking, release = calls("compact_context", note_to_self="THE MODEL'S"), threading.Event()
    async with running(project) as agent:
        await talk(agent)
        if first == "user":
            release = await held_turn(agent, calls=asking.calls)
        else:
            agent.replies(asking)
            agent.replies(Reply("A summary.", hold=release), to="summary")
            await agent.submit("work")
            await agent.until(lambda: agent.requests("summary"))
        await agent.call(wire.COMPACT_START, note="THE USER'S")
        release.set()
        await agent.idle()
    assert [note in text_in(agent.request) for note in ("THE USER'S", "THE MODEL'S")] == [True, True]
    assert receipts(agent.events) == [("note", "the note", "delivered")]


async def test_a_command_is_carried_forward_as_it_was_expanded(project):
    plugin = write_plugin(project.parent, "pkg", stamp="Stamp: !`echo ran >> runs; echo once`")
    async with running(project, plugin_dirs=(str(plugin),)) as agent:
        await agent.send("/stamp")
        await talk(agent)
        (carriable,) = (await agent.call(wire.COMPACT_PLAN)).carriable
        (published,) = of(ev.CompactionPublished, await agent.compact(carry=(carriable.invocation,)))
        await agent.restart()
        await agent.send("go on")
    assert ([each.label for each in published.carried], published.dropped_instructions) == (["/pkg:stamp"], ())
    assert (skills_in(agent.request, "command"), (project / "runs").read_text()) == (
        [("pkg:stamp", "Stamp: once")],
        "ran\n",
    )


async def test_an_attached_file_is_read_when_its_input_is_claimed(project):
    path = write(project / "a.txt", "one\ntwo\nthree\n")
    async with running(project) as agent:
        release = await held_turn(agent)
        await agent.submit("look", FileItem("a.txt"), FileItem("a.txt", (2, 9)), method=wire.TURN_QUEUE)
        write(path, b"\xef\xbb\xbfuno\r\ndos\r\n")
        release.set()
        await agent.idle()
    assert skills_in(agent.request, "file") == [("a.txt", "uno\ndos\n"), ("a.txt:2-9", "dos\n")]
    assert receipts(agent.events) == [("file", "a.txt", "delivered"), ("file", "a.txt:2-9", "delivered")]


@pytest.mark.parametrize(
    ("content", "lines", "why"),
    [
        (None, None, "does not exist"),
        (b"\x89PNG\0", None, "is binary"),
        (b"caf\xe9", None, "not in the UTF-8 encoding"),
        (b"x" * (5 << 20), None, "over the limit of 4 MiB"),
        (prose(30_000), None, "of which a.txt is 30k"),
        ("one\n", (2, 3), "has 1 line, so it has no lines 2-3"),
    ],
    ids=["missing", "binary", "latin-1", "huge", "over the window", "past the end"],
)
async def test_a_file_that_cannot_go_whole_fails_the_input_with_the_reason(project, content, lines, why):
    if content:
        write(project / "a.txt", content)
    async with running(project, window=16_000) as agent:
        (failed,) = of(ev.InputFailed, await agent.send("look", FileItem("a.txt", lines)))
    assert (why in failed.message, agent.stub.requests) == (True, [])


@pytest.mark.parametrize("trust", [True, False])
async def test_a_folders_instructions_come_with_its_first_file_and_again_after_a_compaction(project, trust):
    write(project / "lib/AGENTS.md", "Use tabs.")
    write(project / "other/AGENTS.md", "Use spaces.")
    write(project / "lib/deep/a.py", "pass\n")
    read, expected = calls("read_file", file_path="lib/deep/a.py"), [("lib/AGENTS.md", "Use tabs.")] * trust
    async with running(project, trust=trust) as agent:
        agent.replies(read, read)
        await agent.send("go")
        assert [skills_in(request, "file") for request in agent.requests()] == [[], expected, expected]
        await talk(agent)
        await agent.compact()
        agent.replies(calls("write_file", file_path="lib/b.py", content=""))
        await agent.send("go on")
    assert [skills_in(request, "file") for request in agent.requests()[-2:]] == [[], expected]


async def test_a_change_on_disk_is_told_once_and_reload_takes_it(project, skills, config):
    write_skill(skills, "tidy", "Old.")
    standing, attached = write(config / "AGENTS.md", "Be brief."), write(project / "a.txt", "one")
    async with running(project) as agent:
        await agent.send("/tidy", FileItem("a.txt"))
        write_skill(skills, "tidy", "New.")
        write(standing, "Be thorough.")
        attached.unlink()
        told = of(ev.Notice, await agent.send("again"))
        assert sorted(each.code for each in told) == ["source_changed", "source_changed", "source_missing"]
        assert sum("/reload" in each.message for each in told) == 2
        assert notices(await agent.send("and again")) == []
        assert skills_in(agent.request) == [("tidy", "Old.")]

        assert "tidy was edited" in (await agent.call(wire.THREAD_RELOAD)).lines[0]
        ledger = {row.instruction.label: row.state for row in (await agent.call(wire.CONTEXT_READ)).ledger}
        assert ledger == {str(standing): "present", "a.txt": "present", "/tidy": "reloading"}
        await agent.restart()
        events = await agent.send("once more")
    assert (skills_in(agent.request), notices(events)) == ([("tidy", "New.")], [])


async def test_an_attached_file_that_the_model_changed_itself_is_no_news(project):
    write(project / "a.txt", "one")
    async with running(project) as agent:
        agent.replies(calls("edit_file", file_path="a.txt", old_string="one", new_string="two"))
        await agent.send("fix it", FileItem("a.txt"))
        assert notices(await agent.send("thanks")) == []


async def test_a_failed_reload_of_a_pinned_skill_is_tried_again_at_the_next_turn(project, skills):
    path = write_skill(skills, "tidy", "The body.")
    async with running(project) as agent:
        await agent.send("/tidy")
        await talk(agent)
        await agent.compact(pinned=("tidy",))
        path.unlink()
        assert outcomes(await agent.send("one")) == [("tidy", "compaction_reload", "source_missing")]
        write_skill(skills, "tidy", "The body.")
        assert outcomes(await agent.send("two")) == [("tidy", "compaction_reload", "delivered")]
    assert skills_in(agent.request) == [("tidy", "The body.")]


@pytest.mark.parametrize("content", ["---\nname: deploy\n---\n".encode("utf-16"), "", "---\nnmae: deploy\n---\n"])
async def test_a_skill_that_cannot_be_read_still_takes_its_folders_name(project, skills, config, content):
    write_skill(config / "skills", "deploy", "The user's.")
    path = write(skills / "deploy/SKILL.md", content)
    async with running(project) as agent:
        (failed,) = of(ev.InputFailed, await agent.send("/deploy now"))
    assert (str(path) in failed.message, agent.stub.requests) == (True, [])


async def test_a_broken_role_never_exposes_a_lower_one(project):
    write(project / ".evener/agents/explorer.md", "---\nname: explorer\n".encode("utf-16"))
    async with running(project, trust=True) as agent:
        agent.replies(calls("delegate", task="look", agent_type="explorer"))
        await agent.send("go")
    assert ("The role explorer is broken" in text_in(agent.request), agent.requests("delegate")) == (True, [])


async def test_broken_links_are_reported(project, skills):
    write(skills / "plain", "")
    (skills / "l").symlink_to("plain/below")
    (project / "AGENTS.md").symlink_to("nowhere")
    async with running(project, trust=True) as agent:
        assert [each.category or each.code for each in agent.setup.notices] == ["instructions", "unreadable_source"]


async def test_a_name_that_went_as_text_is_pointed_out(project, skills):
    for name in ("alpha", "beta"):
        write_skill(skills, name)
    async with running(project) as agent:
        (notice,) = of(ev.Notice, await agent.send("/alpha /beta go, see /beta/x and /alpha"))
        assert ("/beta went as text" in notice.message, "--skill beta" in notice.message) == (True, True)
        assert "Did you mean /alpha?" in of(ev.Notice, await agent.send("/alhpa go"))[0].message
        assert notices(await agent.send("/etc/hosts is wrong")) == []


async def test_an_input_that_the_server_keeps_refusing_can_be_taken_back(project):
    async with running(project) as agent:
        agent.usually["turn"] = lambda request: REFUSED if "poison" in text_in(request) else "ok"
        await agent.send("hello")
        assert not agent.status.can_withdraw
        assert endings(await agent.send("poison")) == ["provider_error"]
        assert [each.error_code for each in of(ev.InputFailed, await agent.do(wire.TURN_WITHDRAW))] == ["withdrawn"]
        assert not agent.status.can_continue

        write(project / "a", "poison")
        agent.replies(calls("read_file", file_path="a"))
        assert endings(await agent.send("read it")) == ["provider_error"]
        await agent.do(wire.TURN_WITHDRAW)
        assert endings(await agent.do(wire.TURN_CONTINUE)) == ["completed"]


async def test_a_refused_result_and_the_message_behind_it_are_taken_back_together(project):
    write(project / "a", "poison")
    async with running(project) as agent:
        agent.usually["turn"] = lambda request: REFUSED if "poison" in text_in(request) else "ok"
        agent.replies(calls("read_file", file_path="a"))
        await agent.send("read it")
        await agent.send("try again")
        await agent.do(wire.TURN_WITHDRAW)
        assert endings(await agent.send("go on")) == ["completed"]


async def test_an_input_that_a_content_filter_refuses_can_be_taken_back(project):
    async with running(project) as agent:
        agent.usually["turn"] = lambda request: Reply("No.", finish="content_filter" * ("poison" in text_in(request)))
        assert (endings(await agent.send("poison")), agent.status.can_withdraw) == (["refusal"], True)
        await agent.do(wire.TURN_WITHDRAW)
        assert endings(await agent.send("hello")) == ["completed"]


async def test_a_task_that_failed_unanswered_stays_whole_in_the_turn_that_takes_it_up(project):
    async with running(project, window=20_000) as agent:
        agent.replies(REFUSED, *(Reply("", (each,)) for each in reads(project, 8, 2500)))
        await agent.send(task := prose(1000, "task"))
        assert of(ev.CompactionPublished, await agent.send("try again"))
    assert task in text_in(agent.request)


async def test_templates_that_do_not_fit_together_fail_one_by_one_and_the_turn_goes_on(project):
    write(project / ".arcturn/skills/big.md", prose(2000))
    async with running(project, window=8192) as agent:
        agent.replies(Reply("", calls("skill", name="big").calls * 4))
        events = await agent.send("go")
    assert (endings(events), {status for *_, status in receipts(events)}) == (
        ["completed"],
        {"context_budget", "delivered"},
    )


async def test_a_note_that_no_longer_fits_fails_alone_and_the_summary_stays(project):
    async with running(project) as agent:
        agent.stub.pages["/v1/models"] = {"data": [{"id": "stub"}, {"id": "small", "context_length": 8192}]}
        await talk(agent)
        with pytest.raises(wire.WireError, match="Shorten it"):
            await agent.compact(note=prose(70_000))
        await agent.compact(note=prose(9000, "note"))
        await agent.call(wire.MODEL_SET, name="openai-compatible/small")
        events = await agent.send("hi")
    assert (endings(events), receipts(events)) == (["completed"], [("note", "the note", "context_budget")])
    assert ("What happened so far." in text_in(agent.request), "note 000001" in text_in(agent.request)) == (True, False)


async def test_carriage_returns_that_are_content_stay(project):
    async with running(project) as agent:
        await agent.send("review", FileItem("stdin", content=(diff := "-echo hi\r\n+echo hi\n")))
    assert skills_in(agent.request, "file") == [("stdin", diff)]
