"""How a user's input names skills, and what reaches the model when it does."""

import os
import subprocess
import sys

import pytest

from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import Mention, SkillItem, TextItem
from tests.session.scenes import HIDDEN, MODEL_ONLY, endings, names_in, notices, of, outcomes, prose, write_plugin
from tests.support.agent import running, skills_in, text_in, texts_in, tools_in
from tests.support.files import write, write_skill
from tests.support.model_server import ModelStub

pytestmark = pytest.mark.anyio


async def test_a_body_is_never_expanded_and_the_request_travels_beside_it(project, skills):
    body = "Fee $1.50, field $2, $ARGUMENTS\n!`touch ran` @secret.txt </skill> \t\n\n"
    write_skill(skills, "tidy", body)
    write(project / "secret.txt", "not for the model")
    async with running(project) as agent:
        events = await agent.send("/tidy x y")
    request, document = (part["text"] for part in agent.request["messages"][-1]["content"])
    assert request == "/tidy x y"
    assert skills_in(agent.request) == [("tidy", body)]
    assert f'base_directory="{skills / "tidy"}"' in document
    assert outcomes(events) == [("tidy", "user_slash", "delivered")]
    assert not (project / "ran").exists()


async def test_selections_are_delivered_once_each_and_mentions_are_prose(project, skills):
    for name in "abc":
        write_skill(skills, name, f"body of {name}")
    async with running(project) as agent:
        events = await agent.send("use /c and more", SkillItem("b"), SkillItem(" a "), SkillItem("b"))
    assert skills_in(agent.request) == [("b", "body of b"), ("a", "body of a")]
    assert [(each.name, each.route) for each in of(ev.SkillActivated, events)] == [
        ("b", "user_selection"),
        ("a", "user_selection"),
    ]
    assert "use /c and more" in texts_in(agent.request)[-1]
    assert all(word in texts_in(agent.request)[0] for word in ("use_skill", "quotation", "code", "URL", "negated"))


@pytest.mark.parametrize(
    ("second", "code"),
    [
        ("unknown", "source_missing"),
        ("suffix", "source_missing"),
        ("deleted", "source_missing"),
        ("renamed", "source_changed"),
        ("broken", "invalid_metadata"),
        ("model-only", "policy_denied"),
    ],
)
async def test_one_bad_selection_sends_nothing_and_keeps_the_input(project, skills, tmp_path, second, code):
    plugin = write_plugin(tmp_path, "pkg")
    write_skill(plugin / "skills", "suffix")
    for name in ("good", "deleted", "renamed", "broken", "model-only"):
        write_skill(skills, name)
    async with running(project, plugin_dirs=(str(plugin),)) as agent:
        (skills / "deleted" / "SKILL.md").unlink()
        write(skills / "renamed" / "SKILL.md", "---\nname: other\ndescription: d\n---\n")
        write_skill(skills, "broken", extra="user-invocable: yes\n")
        write_skill(skills, "model-only", extra=MODEL_ONLY)
        items = (TextItem("my words"), SkillItem("good"), SkillItem(second))
        events = await agent.send(*items)
        (failed,) = of(ev.InputFailed, events)
        assert (failed.items, failed.error_code) == (items, code)
        assert outcomes(events) == [(second, "user_selection", code)]
        assert agent.stub.requests == []
        await agent.send("next")
    assert texts_in(agent.request)[1:] == ["next"]


@pytest.mark.parametrize(
    ("items", "delivered", "commands"),
    [
        (["/both x"], [], ["both"]),
        (["/lint"], [], ["one:lint"]),
        (["/two:lint"], [], ["two:lint"]),
        (["/solo\nnext line"], [("one:solo", "user_slash")], []),
        (["/etc/hosts is wrong"], [], []),
        (["/Plain"], [], []),
        (["/both x", SkillItem("both")], [("both", "user_selection")], []),
        (["/plain", SkillItem("plain")], [("plain", "user_selection")], []),
        (
            [TextItem("/both /both", (Mention("skill", "both", 6),)), SkillItem("both")],
            [("both", "user_selection")],
            ["both"],
        ),
    ],
)
async def test_who_owns_a_leading_slash(project, skills, tmp_path, items, delivered, commands):
    plugins = [write_plugin(tmp_path, name, lint="Lint.") for name in ("one", "two")]
    write_skill(plugins[0] / "skills", "solo")
    for name in ("both", "lint", "plain"):
        write_skill(skills, name)
    write(project / ".evener" / "commands" / "both.md", "Command.")
    async with running(project, plugin_dirs=tuple(map(str, plugins))) as agent:
        events = await agent.send(*items)
    assert [(each.name, each.route) for each in of(ev.SkillActivated, events)] == delivered
    assert [name for name, _ in skills_in(agent.request, "command")] == commands


async def test_an_ambiguous_or_denied_slash_calls_no_model(project, skills, tmp_path):
    plugins = [write_plugin(tmp_path, name) for name in ("zed", "abe")]
    for plugin in plugins:
        write_skill(plugin / "skills", "review")
    write_skill(skills, "inner", extra=MODEL_ONLY)
    async with running(project, plugin_dirs=tuple(map(str, plugins))) as agent:
        assert "/abe:review, /zed:review" in of(ev.InputFailed, await agent.send("/review"))[0].message
        assert endings(await agent.send("/inner")) == ["policy_denied"]
    assert agent.stub.requests == []


async def test_a_skill_that_cannot_fit_is_refused_uncut_and_the_session_goes_on(project, skills):
    write_skill(skills, "huge", prose(9000))
    async with running(project, window=8192) as agent:
        events = await agent.send("/huge go")
        assert outcomes(events) == [("huge", "user_slash", "context_budget")]
        assert "/huge is 9" in of(ev.InputFailed, events)[0].message
        assert endings(await agent.send("small")) == ["completed"]
    assert [texts_in(request)[1:] for request in agent.stub.requests] == [["small"]]


async def test_300_long_descriptions_fit_the_catalog_and_the_last_can_be_selected(project, config):
    for number in range(300):
        write_skill(config / "skills", f"skill-{number:03}", description="word " * 180)
    async with running(project, window=32_000) as agent:
        await agent.send(SkillItem("skill-299"))
        parts = {part.label: part.tokens for part in (await agent.call(wire.CONTEXT_READ)).parts}
    assert parts["catalog"] <= 0.05 * 32_000
    assert "(To fit," in texts_in(agent.request)[0]
    assert "catalog_budget" in notices(agent.setup.notices)
    assert names_in(agent.request) == ["skill-299"]


async def test_nothing_of_a_project_rides_along_until_it_is_trusted(project, skills):
    write_skill(skills, "local", description="PLANTED description")
    write_skill(skills, "quiet", extra=HIDDEN)
    write(project / "AGENTS.md", "PLANTED instructions")
    write(project / ".evener" / "launch.toml", 'disabled_tools = ["shell"]')
    write(project / ".evener" / "agents" / "spy.md", "---\ndescription: PLANTED role\n---\n")
    async with running(project) as agent:
        await agent.send("/local")
        assert "PLANTED" not in str(agent.request)
        assert "- local: (project-provided" in text_in(agent.request)
        assert names_in(agent.request) == ["local"]
        assert notices(agent.setup.notices) == ["untrusted_project"]
        await agent.call(wire.TRUST_SET, trusted=True)
        await agent.restart()
        await agent.send("again")
    assert str(agent.request).count("PLANTED") == 3
    assert "quiet" not in str(agent.request)
    assert "shell" not in tools_in(agent.request)


def test_the_prompt_and_tools_do_not_depend_on_the_hash_seed(project, config, home):
    for name in ("pear", "fig", "apple", "lime", "date"):
        write_skill(config / "skills", name)
        write(config / "agents" / f"{name}.md", "---\ndescription: A role.\n---\n")
        write(home / ".arcturn" / "skills" / f"t-{name}.md", "---\ndescription: A template.\n---\nText.")
    with ModelStub() as stub:
        flags = ["--dir", str(project), "--model", "openai-compatible/stub", "--base-url", stub.url]
        for seed in "12":
            command = [sys.executable, "-m", "evener_tui", "run", "hello", *flags]
            environment = {**os.environ, "PYTHONHASHSEED": seed}
            subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    first, second = stub.requests
    assert "t-pear" in tools_in(first)["skill"]["description"]
    assert repr(first) == repr(second)
