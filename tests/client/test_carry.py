"""Carrying, between a real courier and a real hub that has a home folder of its own."""

import asyncio
import json
import os
import random
import shutil
import subprocess
from contextlib import asynccontextmanager

import msgspec
import pytest

from evener_tui.appwire.server.carry_store import locked_store
from evener_tui.appwire.transport.stream_client import StreamClient
from evener_tui.client.carry.answers import remember_answer
from evener_tui.client.carry.courier import Courier
from evener_tui.client.carry.packing import pack
from evener_tui.client.turn import TurnDriver
from evener_tui.config.options import Options
from evener_tui.config.trust import change_users_trust
from evener_tui.extensions.roots import Root
from evener_tui.extensions.skills.discovery import discover_skills
from evener_tui.extensions.skills.switches import set_switch
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol import methods as wire
from evener_tui.protocol.carry import FilePiece, Parcel, ParcelFile
from evener_tui.protocol.catalog import SkillSource
from evener_tui.protocol.instructions import digest_of
from evener_tui.protocol.items import CommandItem, SkillItem
from evener_tui.system.files import read_bytes
from tests.support.agent import MODEL, calls, items_of, skills_in, text_in, texts_in
from tests.support.files import needs, write, write_skill
from tests.support.model_server import ModelStub, Reply
from tests.support.program import PROGRAM
from tests.support.released import program

pytestmark = pytest.mark.anyio
KEY = "sk-ant-api03-" + "Zq7x" * 12
LAPTOP = "0123456789ab-laptop"


class Host:
    """One process, which serves one session. It keeps every call that the courier makes."""

    def __init__(self, home, stub):
        self.home, self.stub = home, stub
        self.config = home / ".config/evener"
        self.made, self.events = [], []
        self.before_call = None

    async def call(self, method, params):
        if self.before_call:
            await self.before_call(method)
        self.made.append((method, params))
        return await self.driver.client.call(method, params)

    def files_sent(self):
        """The content of each, since this was last asked."""
        made, self.made, files = self.made, [], {}
        for piece in (piece for method, params in made if method is wire.CARRY_SEND for piece in params.pieces):
            files[piece.digest] = files.get(piece.digest, b"") + piece.data
        return list(files.values())

    def new_courier(self, **how):
        self.courier = Courier(self, "box", **how)
        self.courier.ref = self.driver.ref
        return self.courier

    @property
    def store(self):
        return self.home / ".local/state/evener-tui" / f"carried-{self.courier.laptop}"

    @property
    def said(self):
        return " ".join(notice.message for notice in self.courier.notices)

    async def send(self, *parts):
        await self.courier.bring(items_of(parts))
        assert await self.driver.send(items_of(parts)), self.events[-3:]
        return self.stub.requests[-1]

    async def state(self):
        return (await self.driver.client.call(wire.THREAD_READ, wire.Read(self.driver.ref, limit=0))).thread.evener


@pytest.fixture
def connected(tmp_path, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "laptop.local")

    @asynccontextmanager
    async def connect(ref="", command=PROGRAM, folder=".", **options):
        home = tmp_path / "host"
        (home / folder).mkdir(exist_ok=True, parents=True)
        pipe, env = subprocess.PIPE, {**os.environ, "HOME": str(home)}
        process = await asyncio.create_subprocess_exec(
            *command, "serve", "--stdio", stdin=pipe, stdout=pipe, env=env, cwd=home, limit=1 << 24
        )
        with ModelStub(window=200_000) as stub:
            host = Host(home, stub)
            host.driver = TurnDriver(
                lambda listener: StreamClient(process.stdout, process.stdin, listener, lambda: None),
                lambda update: host.events.extend(update.events),
            )
            try:
                await host.driver.client.call(wire.INITIALIZE, wire.GREETING)
                chosen, cwd = Options(model=MODEL, base_url=stub.url, **options), str(home / folder)
                await host.driver.open(wire.Resume(cwd, chosen, ref) if ref else wire.Start(cwd, chosen))
                host.new_courier(for_this_run=True)
                yield host
                host.courier.stop()
            finally:
                process.kill()
                await host.driver.client.close()
                await process.wait()

    return connect


async def test_nothing_leaves_without_a_yes_and_then_only_what_changed(connected, config, home):
    tidy = write_skill(config / "skills", "tidy", "First.\n")
    write(tidy.with_name("notes.md"), "Notes.")
    write(tidy.with_name("empty"), "")
    shared = write_skill(home / ".agents/skills", "shared")
    command = write(config / "commands/say.md", "Say $ARGUMENTS")
    async with connected() as host:
        await host.new_courier().bring()
        await host.send("/tidy")
        assert host.made == []
        assert host.said == "/carry brings your own to box: 2 skills, 1 command."

        remember_answer("box", carries=True)
        assert skills_in(await host.send("go", SkillItem("tidy"))) == [("tidy", "First.\n")]
        assert len(host.files_sent()) == 5
        await host.new_courier().bring()
        assert [method for method, _ in host.made] == [wire.CARRY_COMPARE, wire.CARRY_USE]

        write_skill(config / "skills", "tidy", "Second.\n")
        assert skills_in(await host.send("/tidy now"))[-1] == ("tidy", "Second.\n")
        assert host.files_sent() == [tidy.read_bytes()]
        write(command, "Shout $ARGUMENTS")
        assert skills_in(await host.send("/say it"), "command") == [("say", "Shout it")]
        receipts = [each for each in host.events if isinstance(each, ev.Outcome) and each.status == "delivered"]
        assert (receipts[0].skill.source.machine, receipts[-1].instruction.remark) == ("laptop", "from laptop")

        host.files_sent()
        write(host.store / "skills/tidy/notes.md", "Changed on the host.")
        await host.send("/tidy")
        assert host.files_sent() == [b"Notes."]

        shutil.rmtree(shared.parent)
        with pytest.raises(Problem, match=r"Your /shared is not on box.*no longer on this machine"):
            await host.send(SkillItem("shared"))
        assert os.listdir(host.store / "skills") == ["tidy"]
        assert len(os.listdir(host.store / "versions")) == 2
        assert host.store.stat().st_mode & 0o077 == 0

        await host.courier.answer(carries=False, deletes=True)
        assert not host.store.exists()
        assert "tidy" not in [each.name for each in (await host.state()).diagnostics.skills]


async def test_secrets_and_settings_stay_and_a_stale_copy_goes(connected, config, home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    skill = write_skill(config / "skills", "deploy").parent
    for name in (".env", ".env.example", ".git/config", ".claude/settings.json", ".mcp.json", "id_ed25519"):
        write(skill / name, "PRIVATE=1")
    write(skill / ".env.local", "DB_PASSWORD=h7Kp2mQx9Lw4Zr8v")
    (skill / "out").symlink_to(write(home / "diary", "PRIVATE"))
    (skill / "alias").symlink_to(".claude/settings.json")
    write(write_skill(config / "skills", "pasted").with_name("run.sh"), "db h7Kp2mQx9Lw4Zr8v")
    write(write_skill(config / "skills", "wide").with_name("a.txt"), f"PRIVATE {KEY}".encode("utf-16"))
    write(config / "AGENTS.md", f"PRIVATE {KEY}")
    write(config / "hooks.json", '{"PRIVATE": 1}')
    write(config / "commands/fine.md", "Fine.")
    (config / "commands/linked.md").symlink_to(skill / ".env")
    large = write_skill(config / "skills", "large").parent
    os.truncate(write(large / "data", ""), 50_000_001)
    many = write_skill(config / "skills", "many").parent
    for number in range(2000):
        write(many / str(number), "")
    async with connected() as host:
        await host.courier.bring()
        assert sorted(host.files_sent()) == sorted([b"Fine.", (skill / "SKILL.md").read_bytes()])
        assert host.said.startswith("Not carried: /large, /many, /pasted")
        for name, why in {"large": "over 50 MB", "many": "over 2,000 files", "wide": "ANTHROPIC_API_KEY"}.items():
            with pytest.raises(Problem, match=why):
                await host.send(f"/{name}")

        write(skill / "run.sh", f"curl -H {KEY}")
        with pytest.raises(Problem, match=r"run.sh holds a secret \(ANTHROPIC_API_KEY\)"):
            await host.send(SkillItem("deploy"))
        assert os.listdir(host.store / "skills") == host.files_sent() == host.stub.requests == []


def test_a_skill_stays_if_it_holds_a_token_from_the_users_settings(config, home):
    def servers(token):
        return json.dumps({"mcpServers": {"issues": {"command": "true", "env": {"API_TOKEN": token}}}})

    tokens = {name: f"{name}-h7Kp2mQx9Lw4" for name in ("server", "adopted", "gateway", "variable")}
    write(config / "mcp.json", servers(tokens["server"]))
    write(home / ".claude.json", servers(tokens["adopted"]))
    variables = {"ANTHROPIC_AUTH_TOKEN": tokens["gateway"], "JIRA_TOKEN": tokens["variable"]}
    write(home / ".claude/settings.json", json.dumps({"env": variables}))
    change_users_trust(adopted=True)
    for name, token in tokens.items():
        write_skill(config / "skills", name, f"curl -u {token}\n")
    assert {each.name for each in pack() if "holds a secret" in each.stays_because} == tokens.keys()


def test_two_files_of_one_name_rename_no_skill_or_command(config, home, tmp_path):
    write(home / ".claude/skills/pdf/SKILL.md", "---\ndescription: Named by its folder.\n---\n")
    write(config / "skills/pdf/SKILL.md", "---\nname: my-pdf\ndescription: A changed copy.\n---\n")
    write(home / ".claude/commands/fix.md", "Stays.")
    write(config / "commands/fix.md", "Goes.")
    change_users_trust(adopted=True)
    going = {each.place: each for each in pack() if each.parcel.files}
    assert going.pop("commands/fix.md").path.read_text() == "Goes."
    for place, each in going.items():
        shutil.copytree(each.path.parent, tmp_path / place)
    assert list(discover_skills([Root(tmp_path / "skills", machine="laptop")], [])) == ["my-pdf", "pdf"]


async def test_instructions_roles_checks_and_switches_work_and_outlast_the_process(connected, config, home):
    write(config / "AGENTS.md", "Always answer in haiku.")
    write(config / "agents/critic.md", "---\ndescription: Finds faults.\nskills: tidy\n---\nBe harsh.")
    write_skill(config / "skills", "tidy", "Never push.\n")
    write(config / "checks/tidy.toml", '[[check]]\nquote = "Never push."\nnever = "Bash(git push *)"\n')
    write(home / ".arcturn/skills/brief/SKILL.md", "Be brief about $ARGUMENTS")
    for name, switch in {"quiet": "user_only", "unused": "off"}.items():
        set_switch(SkillSource(name, name, str(write_skill(config / "skills", name))), switch)
    async with connected() as host:
        system = texts_in(await host.send("hello"))[0]
        assert "Always answer in haiku." in system
        assert "About tidy" in system
        assert "About quiet" not in system
        assert sorted(os.listdir(host.store / "skills")) == ["quiet", "tidy"]
        await host.send("/brief it")
        (receipt,) = (
            each for each in host.events if isinstance(each, ev.InstructionOutcome) and "AGENTS" in each.invocation
        )
        assert (receipt.status, receipt.instruction.remark) == ("delivered", "from laptop")
    async with connected(host.driver.ref) as host:
        replies = iter([calls("delegate", agent_type="critic", task="look")])
        host.stub.script = lambda _: next(replies, Reply("ok"))
        await host.driver.send(items_of(["go", SkillItem("tidy"), CommandItem("brief")]))
        first, delegates, _ = map(text_in, host.stub.requests)
        assert "haiku" in first
        assert "Be harsh." in delegates
        assert "Never push." in delegates
        assert {each.checks[0].quote for each in host.events if isinstance(each, ev.ChecksLoaded)} == {"Never push."}
        await host.new_courier().bring()
        assert "no longer kept up to date" in host.courier.with_mine(await host.state()).notices[-1].message


async def test_the_hosts_own_skill_wins_and_says_so_and_two_laptops_keep_theirs(
    connected, config, monkeypatch, tmp_path
):
    write_skill(config / "skills", "both", "The laptop's.\n")
    write_skill(config / "skills", "mine", "The first's.\n")
    write_skill(tmp_path / "host/.config/evener/skills", "both", "The host's.\n")
    async with connected() as host:
        assert skills_in(await host.send("/both")) == [("both", "The host's.\n")]
        assert "/both is the one that box has" in host.said
        first = host.store

        monkeypatch.setenv("HOME", str(tmp_path / "second"))
        write_skill(tmp_path / "second/.agents/skills", "mine", "The second's.\n")
        host.new_courier(for_this_run=True)
        assert skills_in(await host.send("/mine"))[-1] == ("mine", "The second's.\n")
        assert (first / "skills/mine/SKILL.md").read_text().endswith("The first's.\n")


async def test_a_large_skill_holds_up_only_its_own_message_and_goes_on_after_a_drop(connected, config):
    big = write_skill(config / "skills", "big", "Old.\n")
    write_skill(config / "skills", "small")
    async with connected() as host:
        await host.courier.bring()
        host.files_sent()
        write_skill(config / "skills", "big", "New.\n")
        data = write(big.with_name("data"), random.Random(0).randbytes(3_000_000)).read_bytes()
        stalled = asyncio.Event()

        async def stall(method):
            if method is wire.CARRY_SEND and any(each is method for each, _ in host.made):
                stalled.set()
                await asyncio.Event().wait()

        host.before_call = stall
        assert skills_in(await host.send("/small")) == [("small", "Do the thing.\n")]
        await stalled.wait()
        stalled.clear()
        sending = asyncio.create_task(host.send("/big"))
        await stalled.wait()
        assert host.courier.waiting_for == "/big"
        assert os.listdir(host.store / "skills/big") == ["SKILL.md"]
        assert (host.store / "skills/big/SKILL.md").read_text().endswith("Old.\n")
        host.courier.stop()
        with pytest.raises(Problem, match="not sent"):
            await sending
        host.courier.stop()
        sent = sum(map(len, host.files_sent()))
    async with connected() as host:
        assert skills_in(await host.send("/big")) == [("big", "New.\n")]
        assert (host.store / "skills/big/data").read_bytes() == data
        assert sent + sum(map(len, host.files_sent())) == len(data) + big.stat().st_size


@pytest.mark.parametrize(
    "options", [{"permissions": "auto", "folder": "work"}, {"permissions": "allow-all", "sandbox": "restricted"}]
)
async def test_a_confined_session_reads_and_runs_a_skill_but_cannot_change_it(connected, config, options):
    needs("bwrap")
    skill = write_skill(config / "skills", "tool").parent
    write(skill / "run.sh", '#!/bin/sh\ncat "$(dirname "$0")/notes.md"\n').chmod(0o755)
    write(skill / "notes.md", "the notes")
    async with connected(**options) as host:
        await host.courier.bring()
        there = host.store / "skills/tool"
        replies = iter(
            [
                calls("read_file", file_path=f"{there}/notes.md"),
                calls("shell", command=f"{there}/run.sh"),
                calls("shell", command=f"sh -c 'echo x > {there}/notes.md; rm {there}'"),
                calls("write_file", file_path=f"{there}/new.md", content="x"),
            ]
        )
        host.stub.script = lambda _: next(replies, Reply("ok"))
        request = await host.send("/tool")
        read, ran, *_ = (each["content"] for each in request["messages"] if each["role"] == "tool")
        assert "the notes" in read
        assert "the notes" in ran
        assert sorted(os.listdir(there)) == ["SKILL.md", "notes.md", "run.sh"]
        assert (there / "notes.md").read_text() == "the notes"


async def test_the_last_release_as_host_is_named_and_plain_messages_still_go(connected, config, last_release):
    write_skill(config / "skills", "tidy")
    async with connected(command=program(last_release)) as host:
        assert "hello" in text_in(await host.send("hello"))
        assert "too old" in host.said
        with pytest.raises(Problem, match=r"too old.*Upgrade it.*not sent"):
            await host.send("/tidy")


def parcel_of(files):
    return Parcel(tuple(ParcelFile(name, digest_of(data), len(data)) for name, data in files.items()))


def install(place, files):
    with locked_store(LAPTOP) as store:
        store.receive([FilePiece(digest_of(data), 0, data) for data in files.values()])
        return store.update({place: parcel_of(files)}, ())


@pytest.mark.parametrize(
    ("place", "name"),
    [
        *((place, "") for place in ("../x", "/x", "skills/..", "skills/", "skills/a/b", "versions/x", "launch.toml")),
        *(("skills/a", name) for name in ("../../x", "/x", "a//b", "a/./b", "a\0")),
    ],
)
def test_no_path_leaves_the_store(home, place, name):
    with pytest.raises(Problem, match="no place for a parcel"):
        install(place, {name: b"x"})
    assert {path.name for path in home.rglob("*") if path.is_file()} == {".lock", digest_of(b"x")}


def test_a_bad_id_a_bad_digest_and_wrong_bytes_are_refused():
    with pytest.raises(Problem, match="laptop's id"), locked_store("0123456789ab-../x"):
        pass
    with pytest.raises(msgspec.ValidationError):
        msgspec.json.decode(json.dumps({"digest": "../x", "offset": 0, "data": ""}), type=FilePiece)
    with locked_store(LAPTOP) as store:
        store.receive([FilePiece(digest_of(b"right"), 0, b"wrong")])
        assert store.update({"AGENTS.md": parcel_of({"": b"right"})}, ()) == {digest_of(b"right"): 0}
        assert store.digests() == {}


def test_at_every_step_of_an_update_the_skill_is_the_old_one_or_the_new_one(monkeypatch):
    old, new = {"SKILL.md": b"old", "a/b": b"gone"}, {"SKILL.md": b"new", "c": b"added"}
    install("skills/x", old)
    with locked_store(LAPTOP) as store:
        folder, seen = store.folder / "skills/x", []

    def looking_first(step):
        def look(*arguments, **named):
            seen.append({str(p.relative_to(folder)): read_bytes(p) for p in folder.rglob("*") if p.is_file()})
            return step(*arguments, **named)

        return look

    for name in ("mkdir", "chmod", "symlink", "replace", "unlink", "rmdir"):
        monkeypatch.setattr(os, name, looking_first(getattr(os, name)))
    install("skills/x", new)
    assert seen == [old] * seen.count(old) + [new] * seen.count(new)
    assert (seen[0], seen[-1]) == (old, new)
