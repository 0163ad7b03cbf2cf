"""Adopting a Claude Code set-up, asserted on what the model gets and on what runs."""

import json
import os

import pytest

from evener_tui.cli.main import main
from evener_tui.config.options import Options
from evener_tui.extensions.environment.loading import load_environment
from evener_tui.protocol import methods as wire
from evener_tui.protocol.items import SkillItem
from tests.session.scenes import endings, names_in, notices, results, write_plugin
from tests.support.agent import calls, running, text_in, texts_in, tools_in
from tests.support.files import write, write_skill
from tests.support.hooks import hook, hooks_table

pytestmark = pytest.mark.anyio

AT_THE_START = ["USER-MEMORY", "USER-IMPORT", "SHARED-AGENTS", "DEEP-IMPORT", "LOCAL-MEMORY", "PLAIN-RULE", "GREETING"]


def settings(folder, name="settings.json", **table):
    return write(folder / ".claude" / name, json.dumps(table))


@pytest.fixture
def setup(home, project):
    write(home / ".claude/CLAUDE.md", "USER-MEMORY, see @~/notes/style.md. Not `@no.md`, nor @someone.")
    write(home / "notes/style.md", "USER-IMPORT")
    write(home / ".claude/commands/mine.md", "MINE !`echo user-span`")
    write(home / ".claude/skills/personal/SKILL.md", "---\ndescription: Personal.\n---\nPERSONAL-BODY")
    market = {"tools": {"source": {"source": "github", "repo": "example/tools"}}}
    plugins = {"enabledPlugins": {"lint@tools": True, "off@tools": False}, "extraKnownMarketplaces": market}
    settings(home, statusLine={}, **plugins, **hooks_table(SessionStart="echo GREETING; touch greeted"))
    write(project / "AGENTS.md", "SHARED-AGENTS @docs/a.md")
    (project / "CLAUDE.md").symlink_to("AGENTS.md")
    write(project / "docs/a.md", "@b.md")
    write(project / "docs/b.md", "DEEP-IMPORT @a.md")
    write(project / "CLAUDE.local.md", "LOCAL-MEMORY @.env")
    write(project / ".env", "HIDDEN-VALUE")
    write(project / "web/CLAUDE.md", "FOLDER-MEMORY")
    write(project / "web/app.tsx", "")
    write(project / ".claude/rules/all/plain.md", "PLAIN-RULE")
    write(project / ".claude/rules/types.md", "---\npaths:\n\n# web\n  - **/*.{ts,tsx}\n---\nSCOPED-RULE")
    write(
        project / ".claude/skills/deploy/SKILL.md", "---\ndescription: Ships.\neffort: high\n---\nDEPLOY !`touch no` $0"
    )
    write(project / ".claude/commands/git/sync.md", "SYNC $0 then $ARGUMENTS[1] !`echo span-ran` @docs/a.md")
    write(project / ".claude/agents/critic.md", "---\ndescription: Criticises.\nmodel: sonnet\ncolor: red\n---\nCRITIC")
    rules = {"deny": ["Read(./.env)"], "ask": ["Bash(make deploy)"], "defaultMode": "bypassPermissions"}
    formatter = hooks_table(PostToolUse=hook("touch formatted", "Bash"), TeammateIdle="true")
    settings(project, permissions=rules, **formatter)
    settings(project, "settings.local.json", permissions={"allow": ["Bash(echo:*)", "NotebookEdit"]})


async def adopt(agent):
    report = await agent.call(wire.IMPORT_READ)
    await agent.call(wire.IMPORT_SET, adopted=True, digest=report.digest)
    return "\n".join(report.lines)


async def test_before_the_import_nothing_is_sent_or_run_but_deny_rules_hold(project, setup):
    async with running(project, trust=True) as agent:
        assert notices(agent.setup.notices).count("claude_setup_found") == 1
        agent.replies(*(calls("read_file", file_path=name) for name in (".env", "web/app.tsx")))
        agent.replies(calls("shell", command="true"))
        denied, *_ = results(await agent.send("/git:sync"))
    assert "Denied by the deny rule Read(./.env)" in denied
    sent = json.dumps(agent.request)
    assert [each for each in (*AT_THE_START, "-RULE", "-MEMORY", "SYNC", "Ships", "critic") if each in sent] == [
        "SHARED-AGENTS"
    ]
    assert ((project / "greeted").exists(), (project / "formatted").exists()) == (False, False)


async def test_all_of_a_setup_works_after_one_import(project, setup):
    async with running(project, permissions=None) as agent:
        report = await adopt(agent)
        assert (agent.status.trusted, agent.status.permissions) == (True, "ask")
        assert not {"claude_setup_found", "unconfirmed_hooks"} & set(notices(agent.setup.notices))

        await agent.send("/sync one two", SkillItem("deploy"), SkillItem("personal"))
        first = text_in(agent.request)
        assert [first.count(each) for each in (*AT_THE_START, "HIDDEN-VALUE", "SCOPED-RULE")] == [1] * 7 + [0, 0]
        assert "SYNC one then two span-ran @b.md" in first
        assert ("DEPLOY !`touch no` $0" in first, names_in(agent.request)) == (True, ["deploy", "personal"])

        await agent.restart()
        agent.replies(calls("read_file", file_path="web/app.tsx"), calls("delegate", task="x", agent_type="critic"))
        agent.replies(calls("shell", command="echo allowed"), calls("shell", command="make deploy"))
        await agent.send("/mine")
        assert "ask rule" in agent.status.question.approval.reason
        assert [text_in(agent.request).count(each) for each in ("FOLDER-MEMORY", "SCOPED-RULE", "MINE user-span")] == [
            1
        ] * 3
        assert "CRITIC" in texts_in(agent.requests("delegate")[0])[0]
    assert ((project / "greeted").exists(), (project / "formatted").exists()) == (True, True)
    for words in (
        *("echo span-ran", "Bash(echo:*)", "touch formatted", "outside the sandbox", "becomes trusted"),
        *("marketplace add example/tools", "plugin install lint@tools", "`statusLine`", "`NotebookEdit`", "`effort`"),
        *(
            "TeammateIdle",
            "bypassPermissions",
            "`color`",
            "model: sonnet",
            "expects its arguments",
            ".env is closed",
        ),
    ):
        assert words in report
    assert "off@tools" not in report


def test_the_command_line_adopts_checks_and_undoes_and_another_project_needs_its_own_yes(
    project, setup, tmp_path, capsys
):
    other = write(tmp_path / "other/CLAUDE.md", "OTHER").parent
    before = {path: path.read_bytes() for path in project.rglob("*") if path.is_file()}

    def loaded(folder):
        return " ".join(each.text for each in load_environment(folder, Options(trust=True)).instructions)

    assert main(["import", "--yes", "--dir", str(project)]) == 0
    assert ("LOCAL-MEMORY" in loaded(project), "USER-MEMORY" in loaded(other), "OTHER" in loaded(other)) == (
        True,
        True,
        False,
    )
    capsys.readouterr()
    main(["check", "--dir", str(project)])
    checked = capsys.readouterr().out
    assert all(words in checked for words in ("`statusLine`", "TeammateIdle", "`color`", "expects its arguments"))
    assert main(["import", "--undo", "--dir", str(project)]) == 0
    assert "MEMORY" not in loaded(project)
    assert {path: path.read_bytes() for path in before} == before


async def test_what_is_added_later_waits_and_the_rest_goes_on(project, setup, tmp_path):
    async with running(project) as agent:
        await adopt(agent)
        await agent.send("hello")
        write(project / ".claude/commands/git/sync.md", "SYNC !`touch new-span`")
        write(project / "CLAUDE.local.md", f"LOCAL-MEMORY @{write(tmp_path / 'far.md', 'FAR-AWAY')}")
        await agent.restart()
        await agent.send("/git:sync")
        assert {"unconfirmed_plugins", "unconfirmed_imports"} <= set(notices(agent.setup.notices))
        assert [each in text_in(agent.request) for each in ("SYNC", "LOCAL-MEMORY", "FAR-AWAY")] == [True, True, False]
        assert not (project / "new-span").exists()
        await adopt(agent)
        await agent.send("/git:sync")
    assert ("FAR-AWAY" in text_in(agent.request), (project / "new-span").exists()) == (True, True)


async def test_a_short_name_yields_to_all_others_and_is_never_guessed(project, home):
    for name in ("a/same", "b/same", "a/tidy", "both"):
        write(project / f".claude/commands/{name}.md", f"COMMAND {name}")
    write(home / ".claude/commands/both.md", "THE USER'S")
    write_skill(project / ".claude/skills", "tidy", "THEIRS")
    write_skill(project / "skills", "tidy", "OURS")
    async with running(project) as agent:
        await adopt(agent)
        assert endings(await agent.send("/same")) == ["ambiguous_name"]
        for typed, sent in (("/b:same", "COMMAND b/same"), ("/tidy", "OURS"), ("/both", "COMMAND both")):
            await agent.send(typed)
            assert sent in texts_in(agent.request)[-1]


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ('{"permissions": {"deny": ["Bash(rm *", "Nothing(x)"]}}', [("ask", "Bash")]),
        ('\ufeff{"permissions": {"deny": "Agent", "ask": ["Bash"]}}\r\n', [("deny", "Agent")]),
        ('{"permissions": [], "env": 3}', []),
        ("", []),
    ],
)
def test_a_loosely_written_setup_starts_and_opens_nothing_that_it_closed(project, config, text, rules):
    write(project / ".claude/settings.json", text)
    assert [(each.action, each.text) for each in load_environment(project, Options()).settings.rules] == rules
    assert main(["import", "--yes", "--dir", str(project)]) == 0
    write(config / "launch.toml", "claude_setup = false")
    ignoring = load_environment(project, Options())
    assert (ignoring.settings.rules, ignoring.notices) == ([], [])


async def test_a_hook_that_both_setups_have_runs_once_and_a_project_cannot_switch_off_the_users(project, home):
    guard = "echo ran >> runs.log; grep -q touch && exit 2; exit 0"
    settings(home, **hooks_table(PreToolUse=hook(guard, "Bash")))
    settings(project, **hooks_table(PreToolUse=[hook(guard, "Bash"), hook(guard, **{"async": True})]))
    async with running(project) as agent:
        await adopt(agent)
        agent.replies(calls("shell", command="echo hi"), calls("shell", command="touch x"))
        passed, blocked = results(await agent.send("go"))
        assert (passed, "blocked it" in blocked, (project / "runs.log").read_text()) == ("hi", True, "ran\nran\n")
        settings(project, "settings.local.json", disableAllHooks=True)
        assert "turns off the hooks in this project's settings files" in await adopt(agent)
        assert [row.source for row in (await agent.call(wire.HOOK_LIST)).hooks] == [f"{home}/.claude/settings.json"]


async def test_the_import_lists_what_a_rule_or_a_command_expects_in_vain(project):
    write(project / ".claude/rules/rust.md", "---\nglobs: '*.rs'\n---\nRULE")
    write(project / os.fsdecode(b".claude/rules/caf\xe9.md"), "RULE")
    write(project / ".claude/commands/go.md", "See @~/flows/go.md in ${CLAUDE_SESSION_ID}. !`ls ${CLAUDE_PROJECT_DIR}`")
    async with running(project) as agent:
        report = await adopt(agent)
    wanted = ("`globs` is not acted on", "not in the UTF-8", "path outside the project", "`${CLAUDE_SESSION_ID}` stays")
    assert [each for each in wanted if each not in report] == []
    assert "`${CLAUDE_PROJECT_DIR}` stays" not in report


async def test_roles_as_claude_code_names_and_writes_them(project):
    for name, fields in {
        "spaced": "tools: Read Grep\ndisallowedTools: Bash:*, Bash (rm *)\nskills:",
        "all": 'tools: "*"',
    }.items():
        write(project / f".claude/agents/{name}.md", f"---\ndescription: Helps.\n{fields}\n---\nHelp.")
    stopping = hooks_table(SubagentStop=hook("touch stopped", "general-purpose"))
    settings(project, permissions={"deny": ["Agent(Explore)"]}, **stopping)
    async with running(project) as agent:
        assert "not acted on" not in await adopt(agent)
        kinds = ("spaced", "all", "general-purpose", "Explore", "explorer")
        agent.replies(*(calls("delegate", task="look", agent_type=kind) for kind in kinds))
        assert [each.split()[0] for each in results(await agent.send("go"))] == ["delegate's"] * 3 + ["Denied"] * 2
    spaced, everything, general = map(tools_in, agent.requests("delegate"))
    assert (set(spaced) - {"use_skill", "compact_context"}, everything) == ({"read_file", "grep"}, general)
    assert (project / "stopped").exists()


async def test_the_import_of_the_users_setup_alone_promises_nothing_of_the_project(project, home):
    write(home / ".claude/CLAUDE.md", "MINE")
    write(project / "AGENTS.md", "UNTRUSTED")
    async with running(project) as agent:
        assert ("AGENTS.md" in await adopt(agent), agent.status.trusted) == (False, False)


async def test_a_default_mode_only_tightens(project):
    settings(project, permissions={"defaultMode": "plan"})
    async with running(project, permissions=None) as agent:
        assert agent.status.permissions == "ask"
        await adopt(agent)
        assert agent.status.permissions == "plan"


async def test_plugins_take_the_same_forms(project, tmp_path):
    plugin = write_plugin(tmp_path, "pkg", pick="Take $ARGUMENTS[1], not $0.")
    write(plugin / "SKILL.md", "---\nname: lone\ndescription: Alone.\n---\nSee ${CLAUDE_SKILL_DIR}.")
    write(plugin / "agents/aide.md", "---\ndescription: Helps.\n---\nRead ${CLAUDE_PLUGIN_ROOT}/notes.")
    async with running(project, plugin_dirs=(str(plugin),)) as agent:
        agent.replies(calls("delegate", task="x", agent_type="aide"))
        await agent.send("/pick a 'b c'", SkillItem("pkg:lone"))
    assert all(each in text_in(agent.request) for each in ("Take b c, not $0.", "See ${CLAUDE_SKILL_DIR}."))
    assert f"Read {plugin}/notes." in text_in(agent.requests("delegate")[0])
