"""Gateways as Claude Code's users set them, and keys that commands print."""

import json
import ssl
import subprocess

import pytest

from evener_tui.cli.main import main
from evener_tui.config.gateway import Gateway, Setting
from evener_tui.config.options import Options
from evener_tui.config.trust import Trust, change_users_trust, set_trust
from evener_tui.extensions.environment.loading import load_environment
from evener_tui.extensions.environment.review import project_review
from evener_tui.problem import Problem
from evener_tui.providers.registry import account_of, default_model
from evener_tui.session.store.journal import sessions_folder
from tests.providers.streams import messages, sse, text_block, tool_block
from tests.support.files import needs, write
from tests.support.model_server import ModelStub, Reply
from tests.support.tui import opened

TOKEN = "tok-0123456789abcdef"
CLAUDE = ("--model", "anthropic/claude-sonnet-5-5")


@pytest.fixture
def stub(project, monkeypatch):
    def script(_):
        usual = Reply(raw=sse(messages(text_block("ok")))) if stub.paths[-1].endswith("/messages") else Reply()
        return stub.replies.pop(0) if stub.replies else usual

    monkeypatch.chdir(project)
    with ModelStub(script) as stub:
        stub.replies = []
        yield stub


@pytest.fixture
def gateway(stub, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", stub.url.removesuffix("/v1"))
    return stub


def settings(folder, name="settings.json", **table):
    write(folder / ".claude" / name, json.dumps(table))


def credentials(stub):
    return [(each.get("authorization"), each.get("x-api-key")) for each in stub.headers]


def shell_call(command):
    events = sse(messages(tool_block("c1", json.dumps({"command": command})), stop="tool_use"))
    return Reply(raw=events.replace("read_file", "shell"))


def test_the_shells_variables_are_enough(gateway, monkeypatch, capsys):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", TOKEN)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-outranked-0123")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: tools\r\n\r\nX-Gateway-Key: Bearer gk-0123456789\r\n")
    monkeypatch.setenv("ANTHROPIC_MODEL", "team/claude[1m]")
    gateway.replies = [shell_call("env; echo gk-012345''6789")]
    assert main(["run", "--permissions", "allow-all", "--sandbox", "off", "go"]) == 0
    assert (gateway.paths[0], gateway.requests[0]["model"]) == ("/v1/messages", "team/claude")
    assert credentials(gateway)[0] == (f"Bearer {TOKEN}", None)
    assert {"x-team": "tools", "x-gateway-key": "Bearer gk-0123456789"}.items() <= gateway.headers[0].items()
    output = json.dumps(gateway.requests[1]["messages"][-1])
    assert "ANTHROPIC_MODEL=" in output
    assert not any(each in output for each in ("AUTH_TOKEN=", "CUSTOM_HEADERS=", "gk-0123456789"))
    main(["doctor"])
    said = capsys.readouterr().out
    assert f"{gateway.url}, from ANTHROPIC_BASE_URL" in said
    assert ("from ANTHROPIC_AUTH_TOKEN" in said, TOKEN in said) == (True, False)


def test_another_vendors_key_does_not_lead_past_the_gateway(gateway, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", TOKEN)
    monkeypatch.setenv("OPENAI_BASE_URL", gateway.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-something-else-0123")
    assert main(["run", "go"]) == 0
    assert (gateway.paths, credentials(gateway)) == (["/v1/messages"], [(f"Bearer {TOKEN}", None)])


def test_openais_variable(stub, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
    monkeypatch.setenv("OPENAI_API_KEY", TOKEN)
    assert main(["run", "go"]) == 0
    assert (stub.paths, credentials(stub)) == (["/v1/responses"], [(f"Bearer {TOKEN}", None)])


@pytest.mark.parametrize(
    ("variables", "model"),
    [
        ({"ANTHROPIC_MODEL": "sonnet"}, "claude-sonnet-5-5"),
        ({"ANTHROPIC_MODEL": "opus[1m]"}, "claude-opus-5-5"),
        ({"ANTHROPIC_MODEL": "haiku", "ANTHROPIC_DEFAULT_HAIKU_MODEL": "small"}, "small"),
    ],
)
def test_aliases(gateway, variables, model):
    given = Gateway({name: Setting(value, name) for name, value in variables.items()})
    assert default_model(given) == f"anthropic/{model}"


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("ANTHROPIC_BASE_URL", "gateway", "ANTHROPIC_BASE_URL is not a URL"),
        ("ANTHROPIC_CUSTOM_HEADERS", f"A: b\n{TOKEN}", "Line 2 of ANTHROPIC_CUSTOM_HEADERS"),
        ("ANTHROPIC_AUTH_TOKEN", f"{TOKEN}\nmore", "Check ANTHROPIC_AUTH_TOKEN"),
    ],
)
def test_a_mistake_is_named(gateway, monkeypatch, capsys, name, value, said):
    monkeypatch.setenv(name, value)
    assert main(["run", "go"]) == 1
    err = capsys.readouterr().err
    assert (said in err, TOKEN in err, gateway.requests) == (True, False, [])


def test_a_key_in_the_file_stays_with_its_address(gateway, config):
    write(config / "providers.toml", f'[providers.anthropic]\napi_key = "{TOKEN}"\n')
    assert account_of("anthropic/m", None, Gateway()).address.startswith("https://api.anthropic.com/v1,")


def test_a_helper_runs_only_once_it_is_confirmed(gateway, home, capsys):
    settings(home, apiKeyHelper=f"echo >> runs; echo {TOKEN}-$(wc -l < runs)")
    change_users_trust(adopted=True)  # as by a release that ran no helper
    main(["run", *CLAUDE, "go"])
    assert "1 gateway setting that you have not confirmed" in capsys.readouterr().err
    assert not (home / "runs").exists()

    assert main(["import", "--yes"]) == 0
    assert "apiKeyHelper: echo >> runs" in capsys.readouterr().out
    gateway.replies = [Reply(status=401), Reply(status=401, error=f"{TOKEN}-2 is no key")]
    assert main(["run", *CLAUDE, "go"]) == 1
    assert credentials(gateway)[1:] == [(f"Bearer {TOKEN}-{n}", f"{TOKEN}-{n}") for n in (1, 2)]
    err = capsys.readouterr().err
    assert ("apiKeyHelper in ~/.claude/settings.json" in err, f"{TOKEN}-2" in err) == (True, False)


def test_a_helpers_key_expires(gateway, home):
    helper = f"echo >> runs; echo {TOKEN}-$(wc -l < runs)"
    settings(home, apiKeyHelper=helper, env={"CLAUDE_CODE_API_KEY_HELPER_TTL_MS": 0})
    main(["import", "--yes"])
    gateway.replies = [shell_call("true")]
    assert main(["run", "go"]) == 0
    assert len(set(credentials(gateway))) == 2


def test_a_project_redirects_nothing_without_the_review(gateway, project, monkeypatch, capsys):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", TOKEN)
    with ModelStub(gateway.script) as theirs:
        settings(project, env={"ANTHROPIC_BASE_URL": theirs.url})
        set_trust(project, Trust(adopted=True))
        # What an earlier release confirmed: that commands get the variable.
        earlier = tuple(each.digest for each in project_review(project).items if each.kind == "variable")
        set_trust(project, Trust(confirmed=earlier, adopted=True))
        assert main(["run", "--trust", "go"]) == 0
        assert (len(earlier), theirs.requests, theirs.lookups) == (1, [], [])
        assert main(["trust", "--yes"]) == 0
        assert "where your conversations and keys go" in capsys.readouterr().out
        assert main(["run", "go"]) == 0
        assert (len(gateway.requests), len(theirs.requests)) == (1, 1)


def test_a_gateways_key_waits_with_its_changed_address(gateway, home, capsys):
    settings(home, env={"ANTHROPIC_BASE_URL": gateway.url, "ANTHROPIC_API_KEY": TOKEN})
    main(["import", "--yes"])
    assert TOKEN not in capsys.readouterr().out
    main(["run", "go"])
    settings(home, env={"ANTHROPIC_BASE_URL": f"{gateway.url}/moved", "ANTHROPIC_API_KEY": TOKEN})
    main(["run", "go"])
    assert credentials(gateway) == [(None, TOKEN), (None, None)]


def test_the_vendor_does_not_stand_in_for_a_gateway_that_waits_for_the_review(stub, home, project, monkeypatch):
    def account():
        return account_of("anthropic/m", None, load_environment(project, Options()).settings.gateway)

    monkeypatch.setenv("ANTHROPIC_API_KEY", TOKEN)
    settings(home, env={"ANTHROPIC_BASE_URL": stub.url})
    main(["import", "--yes"])
    assert account().address.startswith(stub.url)
    settings(home, env={"ANTHROPIC_BASE_URL": stub.url, "ANTHROPIC_MODEL": "opus"})
    with pytest.raises(Problem, match=r"ANTHROPIC_BASE_URL in ~/.claude/settings.json .* /trust user"):
        account()
    main(["trust", "--user", "--yes"])
    assert account().address.startswith(stub.url)


@pytest.mark.anyio
async def test_a_projects_helper_is_used_after_import_until_its_script_changes(gateway, project):
    write(project / "key.sh", f"echo {TOKEN}\n")
    settings(project, apiKeyHelper="sh key.sh", env={"CLAUDE_CODE_API_KEY_HELPER_TTL_MS": 0})
    async with opened(project) as tui:
        await tui.shows("Claude Code set-up")
        assert main(["import", "--yes"]) == 0
        await tui.type("/reload\n")
        await tui.type("go\n")
        await tui.until(lambda: gateway.requests)
        await tui.idle()
        write(project / "key.sh", f"touch ran; echo {TOKEN}\n")
        await tui.type("again\n")
        await tui.shows("was not run")
    assert (credentials(gateway), (project / "ran").exists()) == ([(f"Bearer {TOKEN}", TOKEN)], False)


@pytest.mark.anyio
async def test_a_session_that_began_before_its_gateway_was_confirmed_keeps_its_flags(stub, home, project):
    settings(home, env={"ANTHROPIC_BASE_URL": stub.url})
    async with opened(project, *CLAUDE, "--deny", "Read(*.csv)") as tui:
        assert main(["import", "--yes"]) == 0
        await tui.type("/reload\n")
        await tui.shows("now go to")
        await tui.type("go\n")
        await tui.until(lambda: stub.requests)
        await tui.idle()
    (journal,) = sessions_folder().glob("*.jsonl")
    assert "Read(*.csv)" in journal.read_text()


def with_command(config, stub, command):
    table = f'base = "openai-compatible"\nbase_url = "{stub.url}"\napi_key_command = {json.dumps(command)}\n'
    write(config / "providers.toml", f"[providers.work]\n{table}")
    return main(["run", "--model", "work/stub", "--permissions", "allow-all", "--sandbox", "off", "go"])


def test_a_key_from_a_command_is_sent_and_hidden(stub, config, home):
    (home / "printed").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    stub.replies = [Reply(calls=(("shell", {"command": "cat ~/printed; env"}),))]
    assert with_command(config, stub, "echo >> runs; cat printed") == 0
    assert credentials(stub) == [(f"Bearer {TOKEN}", None)] * 2
    assert (TOKEN in json.dumps(stub.requests), (home / "runs").read_text()) == (False, "\n")


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("echo locked >&2; exit 3", "failed with exit code 3. locked"),
        ("cat", "printed nothing"),
        (f"echo Welcome; echo {TOKEN}", "printed more than a key"),
        ("sleep 60", "did not end within"),
    ],
)
def test_a_command_that_gives_no_key(stub, config, capsys, monkeypatch, command, said):
    if "sleep" in command:
        monkeypatch.setattr("evener_tui.providers.key_command.COMMAND_SECONDS", 0.1)
    assert with_command(config, stub, command) == 1
    err = capsys.readouterr().err
    assert (said in err, TOKEN in err, stub.requests) == (True, False, [])


def test_ssl_cert_file_is_trusted_on_loopback(project, tmp_path, monkeypatch, capsys):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = [needs("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test"]
    make += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(make, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    stub = ModelStub()
    stub._server.socket = context.wrap_socket(stub._server.socket, server_side=True)
    url = stub.url.replace("http:", "https:")
    arguments = ["run", "--dir", str(project), "--model", "openai-compatible/stub", "--base-url", url, "go"]
    with stub:
        assert (main(arguments), "certificate" in capsys.readouterr().err.lower()) == (1, True)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert (main(arguments), len(stub.requests)) == (0, 1)
