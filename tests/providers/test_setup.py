"""Finding local servers, and adding a provider to `providers.toml`."""

import socket
import stat

import pytest

from evener_tui.config.keys import secret_values
from evener_tui.config.presets import PRESETS
from evener_tui.config.providers_file import ProviderTable, providers_path, read_providers
from evener_tui.problem import Problem
from evener_tui.protocol.messages import ModelInfo
from evener_tui.providers.registry import default_model, list_models
from evener_tui.providers.setup import LocalServer, add_provider, find_local_servers
from tests.providers.exchange import CHAT, configure, opened, request
from tests.support.files import write
from tests.support.model_server import ModelStub, Reply

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("presets_at_stub")]

KEY = "sk-secret-0123456789"


def port_of(server):
    return int(server.url.split(":")[2].removesuffix("/v1"))


async def test_only_servers_that_list_models_are_found_and_each_can_be_added(stub, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ModelStub(window=8192) as llama, ModelStub() as website, socket.socket() as unheard:
        website.pages["/v1/models"] = "Welcome"
        unheard.bind(("127.0.0.1", 0))
        ports = {"ollama": port_of(stub), "llama-server": port_of(llama), "lm-studio": port_of(website)}
        found = await find_local_servers(ports | {"other": unheard.getsockname()[1]})
        assert found == [
            LocalServer("ollama", "ollama", stub.url, (ModelInfo("ollama/stub"),)),
            LocalServer("llama-server", CHAT, llama.url, (ModelInfo("llama-server/stub", 8192),)),
        ]
        assert not providers_path().exists()
        for server in found:
            assert tuple(await add_provider(server.name, server.base, server.base_url, "")) == server.models
    assert list(read_providers()) == ["ollama", "llama-server"]
    assert KEY not in str([stub.lookups, llama.lookups, website.lookups])


async def test_an_added_provider_answers_and_its_key_is_the_users_alone(stub):
    assert await add_provider(" work ", CHAT, stub.url + "/", f" {KEY}\n") == [ModelInfo("work/stub")]
    async with opened("work/stub") as model:
        await model.complete(request(), lambda _: None)
    assert stub.lookups[0][1]["authorization"] == stub.headers[0]["authorization"] == f"Bearer {KEY}"
    assert (stat.S_IMODE(providers_path().stat().st_mode), secret_values()) == (0o600, {KEY})
    assert default_model() == "preview"


@pytest.mark.parametrize("name", ["anthropic", "personal"])
async def test_a_vendors_saved_key_gives_the_default_model_and_a_list(name):
    await add_provider(name, "anthropic", None, KEY)
    assert default_model() == f"{name}/{PRESETS['anthropic'].default_model}"
    models, problems = await list_models("preview", {})
    assert ([model.id for model in models], problems) == ([f"{name}/stub", "preview"], [])


@pytest.mark.parametrize(
    "text",
    [
        '# mine\n[providers.old]  # kept\nbase = "ollama"\n\n[providers.old.models.m]\ncontext_window = 5',
        '# mine\nproviders.old.base = "ollama"  # kept\nproviders.old.models.m.context_window = 5\n',
        '# mine\n[providers]\nold = { base = "ollama", models.m.context_window = 5 }  # kept\n',
        '# mine\nproviders = { old = { base = "ollama", models.m.context_window = 5 } }  # kept\n',
    ],
    ids=["tables", "dotted keys", "inline table", "all inline"],
)
async def test_the_file_keeps_its_comments_its_settings_and_its_link(stub, tmp_path, text):
    target = write(tmp_path / "dotfiles/providers.toml", text)
    target.parent.chmod(0o755)
    providers_path().parent.mkdir(parents=True)
    providers_path().symlink_to(target)
    old = read_providers()["old"]
    await add_provider("new.one", CHAT, stub.url, KEY)
    assert read_providers() == {"old": old, "new.one": ProviderTable(CHAT, stub.url, KEY)}
    await add_provider("old", "ollama", None, KEY)
    assert (read_providers()["old"].api_key, read_providers()["old"].models) == (KEY, old.models)
    assert providers_path().is_symlink()
    assert all(comment in target.read_text() for comment in ("# mine", "# kept"))
    assert [stat.S_IMODE(path.stat().st_mode) for path in (target, target.parent)] == [0o600, 0o755]


async def test_the_same_provider_takes_a_new_key_and_keeps_the_rest(stub):
    configure(f'[providers.work]\nbase = "{CHAT}"\nbase_url = "{stub.url}/"\napi_key = "old"\nheaders.X-Team = "a"\n')
    await add_provider("work", CHAT, stub.url, KEY)
    await add_provider("work", CHAT, stub.url, "")
    assert read_providers() == {"work": ProviderTable(CHAT, stub.url + "/", KEY, {"X-Team": "a"})}


@pytest.mark.parametrize(
    ("name", "base", "url", "key", "advice"),
    [
        ("work", CHAT, "{url}/other", KEY, "already names a provider"),
        ("work", "openai-responses", "{url}", KEY, "already names a provider"),
        ("openai", "openai", "{url}/other", KEY, "already names a provider"),
        ("gemini", CHAT, "{url}", KEY, "already names a provider"),
        ("preview", CHAT, "{url}", KEY, "another name"),
        (f"{KEY}/", CHAT, "{url}", "", "another name"),
        ("new", KEY, "{url}", "", "must be one of"),
        ("new", CHAT, "", KEY, "needs the server's address"),
        ("new", CHAT, KEY, "", "is not a URL"),
        ("new", CHAT, "{url}", f"{KEY}\n{KEY}", "line break"),
        ("new", CHAT, "{url}", "$secret_0123", "not set"),
        ("openai", "openai", "", "", "needs a key"),
    ],
)
async def test_a_mistake_sends_and_changes_nothing(stub, name, base, url, key, advice):
    text = f'[providers.work]\nbase = "{CHAT}"\nbase_url = "{stub.url}"\n'
    configure(text)
    with pytest.raises(Problem, match=advice) as caught:
        await add_provider(name, base, url.format(url=stub.url), key)
    assert "secret" not in str(caught.value)
    assert (providers_path().read_text(), stub.lookups) == (text, [])


@pytest.mark.parametrize(("vendor", "page"), [("openai", "/v1/models"), ("openrouter", "/v1/key")])
async def test_a_refused_key_is_neither_saved_nor_repeated(stub, vendor, page):
    stub.pages[page] = Reply(status=401, error=f"Incorrect key {KEY}")
    with pytest.raises(Problem, match=r"Incorrect key \[key\]\. Check the key\.$"):
        await add_provider(vendor, vendor, None, KEY)
    assert not providers_path().exists()


async def test_a_file_with_a_mistake_is_left_as_it_is(stub):
    configure("[providers.a\n")
    with pytest.raises(Problem, match="not valid TOML"):
        await add_provider("new", CHAT, stub.url, KEY)
    assert (providers_path().read_text(), default_model()) == ("[providers.a\n", "preview")


async def test_an_address_with_no_list_of_models_blames_only_the_address(stub):
    stub.pages["/models"] = Reply(status=404, error="Not found")
    with pytest.raises(Problem, match=r"Not found\. Check the base URL, \S+, which usually ends in /v1"):
        await add_provider("work", CHAT, stub.url.removesuffix("/v1"), "")
