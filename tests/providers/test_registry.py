"""Names, addresses, keys, `providers.toml` and model lists."""

import subprocess
import sys

import pytest

from evener_tui.config.keys import hide_keys, secret_values, secret_variables
from evener_tui.problem import Problem
from evener_tui.protocol.messages import ModelInfo
from evener_tui.providers.accounts import resolve
from evener_tui.providers.registry import default_model, list_models, open_provider
from tests.providers.exchange import CHAT, MESSAGES, RESPONSES, ask, configure, opened, play, request
from tests.providers.streams import HELLO, sse
from tests.support.model_server import ModelStub

pytestmark = pytest.mark.anyio

KEY = "sk-secret-0123456789"
VENDORS = {"anthropic": MESSAGES, "openai": RESPONSES, "gemini": CHAT, "openrouter": CHAT}


@pytest.mark.parametrize(
    ("model", "url", "advice"),
    [
        ("antropic/x", None, "Did you mean anthropic?"),
        ("gpt-5", None, "PROVIDER/NAME"),
        ("", None, "PROVIDER/NAME"),
        ("ollama", None, "ollama/NAME"),
        ("anthropic/x", None, "Export ANTHROPIC_API_KEY"),
        (f"{CHAT}/x", None, "Pass --base-url"),
        *((f"{CHAT}/x", url, "is not a URL") for url in ("localhost:80", "ftp://a", "http://", "http://a:x")),
        *((f"{CHAT}/x", url, "is not a URL") for url in ("http://[::1", "http://a b", "http://a..b", KEY)),
        (f"{CHAT}/x", f"http://me:{KEY}@localhost/v1", "Set api_key"),
    ],
)
def test_a_model_that_cannot_be_opened_says_what_to_do(model, url, advice):
    with pytest.raises(Problem) as caught:
        open_provider(model, url)
    assert advice in str(caught.value)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("[providers.a\n", "not valid TOML"),
        ("[provider.a]\n", "`provider` is not a setting"),
        ("providers = 3\n", "`providers` has the wrong value"),
        ("[providers]\na = 3\n", "`providers.a` has the wrong value: expected a table"),
        ("[providers.a]\n", "`providers.a.base` must be one of"),
        ('[providers."a/b"]\nbase = "ollama"\n', "needs another name"),
        (f'[providers.ollama]\napikey = "{KEY}"\n', "`providers.ollama.apikey` is not a setting"),
        ("[providers.ollama]\nbase_url = 3\n", "`providers.ollama.base_url` has the wrong value"),
        ('[providers.ollama]\nbase_url = "here"\n', "`providers.ollama.base_url` is not a URL"),
        ('[providers.ollama]\napi_key = "$UNSET"\n', "`providers.ollama.api_key` refers to $UNSET"),
        (f'[providers.ollama]\napi_key = "{KEY}\\nx"\n', "line break"),
        (f'[providers.ollama.headers]\n"a b" = "{KEY}"\n', "`providers.ollama.headers.a b` is not an HTTP"),
        ('[providers.ollama.models."m:7b"]\ncontext_window = "8k"\n', 'models."m:7b".context_window` has'),
        ("[providers.ollama.models.m]\ncontext_window = 0\n", 'models."m".context_window` has'),
        ("[providers.ollama.models.m]\nwindow = 1\n", 'models."m".window` is not a setting'),
    ],
)
def test_a_mistake_in_the_file_names_file_and_key(text, advice):
    path = configure(text)
    with pytest.raises(Problem) as caught:
        open_provider("ollama/m")
    assert str(path) in str(caught.value)
    assert advice in str(caught.value)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.usefixtures("presets_at_stub")
async def test_a_key_in_the_environment_is_enough(stub, monkeypatch, vendor):
    monkeypatch.setenv(f"{vendor.upper()}_API_KEY", f" {KEY}\n")
    play(stub, sse(HELLO[VENDORS[vendor]]))
    assert default_model().startswith(f"{vendor}/")
    async with opened(default_model()) as model:
        assert (await model.complete(request(), lambda _: None)).message.text == "Hello"
    header, value = ("x-api-key", KEY) if vendor == "anthropic" else ("authorization", f"Bearer {KEY}")
    assert stub.headers[0][header] == value


async def test_with_no_key_the_model_is_preview():
    assert default_model() == "preview"
    model = open_provider("preview")
    assert ((await model.describe()).id, model.remote) == ("preview", False)


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.parametrize("route", ["flag", "file", "flag over file"])
async def test_a_key_never_goes_to_another_address(stub, monkeypatch, vendor, route):
    monkeypatch.setenv(f"{vendor.upper()}_API_KEY", KEY)
    if route == "file":
        configure(f'[providers.{vendor}]\nbase_url = "{stub.url}"\n')
    elif route == "flag over file":
        configure(f'[providers.{vendor}]\napi_key = "{KEY}"\nheaders = {{ x-other = "{KEY}" }}\n')
    play(stub, sse(HELLO[VENDORS[vendor]]))
    async with opened(f"{vendor}/m", None if route == "file" else stub.url) as model:
        await model.describe()
        await model.complete(request(), lambda _: None)
    assert len(stub.headers) == len(stub.lookups) == 1
    assert KEY not in str([stub.headers, stub.lookups])


def test_a_key_that_may_be_a_gateways_does_not_go_to_the_vendor(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1/v1")
    assert resolve("openai", None, {}).address == "http://127.0.0.1/v1"
    configure('[providers.openai]\nbase_url = "https://api.openai.com/v1"')
    with pytest.raises(Problem, match="OPENAI_BASE_URL names another server"):
        open_provider("openai/m")


async def test_a_provider_from_the_file(stub, monkeypatch):
    monkeypatch.setenv("WORK_KEY", KEY)
    monkeypatch.setenv("TEAM", "blue")
    stub.window = 4096
    configure(f"""
        [providers.work]
        base = "{CHAT}"
        base_url = "{stub.url}/?api-version=1"
        api_key = "$WORK_KEY"
        headers = {{ X-Team = "team-${{TEAM}}", X-Price = "a$b" }}
        models."org/m" = {{ context_window = 32000, max_output_tokens = 500 }}
    """)
    async with opened("work/org/m") as model:
        assert await model.describe() == ModelInfo("work/org/m", 32000, 500)
        await model.complete(request(), lambda _: None)
    assert (stub.paths, stub.requests[0]["max_tokens"]) == (["/v1/chat/completions?api-version=1"], 500)
    wanted = {"authorization": f"Bearer {KEY}", "x-team": "team-blue", "x-price": "a$b"}
    assert wanted.items() <= stub.headers[0].items()


async def test_loopback_is_not_asked_of_a_proxy(stub, monkeypatch):
    with ModelStub() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1"))
        await ask(stub)
    assert (len(stub.requests), proxy.requests) == (1, [])


@pytest.mark.parametrize(
    ("host", "url", "remote"),
    [
        ("", "http://127.0.0.1:11434/v1", False),
        ("0.0.0.0", "http://0.0.0.0:11434/v1", False),
        (":9000", "http://127.0.0.1:9000/v1", False),
        ("[::1]", "http://[::1]:11434/v1", False),
        ("box.invalid:9000", "http://box.invalid:9000/v1", True),
        ("https://box.invalid/", "https://box.invalid/v1", True),
    ],
)
def test_ollama_host_in_each_form(monkeypatch, host, url, remote):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert (resolve("ollama", None, {}).base_url, open_provider("ollama/m").remote) == (url, remote)


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/messages"])
def test_an_anthropic_address_works_with_or_without_its_version(path):
    assert resolve(MESSAGES, f"http://localhost{path}", {}).url("/messages") == "http://localhost/v1/messages"


@pytest.mark.parametrize(
    ("row", "limits"),
    [
        ({"meta": {"n_ctx": 2048, "n_ctx_train": 8192}}, (2048, None)),
        ({"meta": {"n_ctx_train": 8192}}, (None, None)),
        ({"max_model_len": 4096}, (4096, None)),
        ({"context_length": 9000, "top_provider": {"max_completion_tokens": 800}}, (9000, 800)),
        ({"max_input_tokens": 200000, "max_tokens": 64000}, (200000, 64000)),
        ({"context_length": "big", "max_tokens": 0}, (None, None)),
        ({"meta": 3}, (None, None)),
    ],
)
async def test_limits_come_from_the_servers_list(stub, row, limits):
    stub.pages["/v1/models"] = {"data": [{"id": "other", "context_length": 1}, {"id": "m", **row}]}
    assert await open_provider(f"{CHAT}/m", stub.url).describe() == ModelInfo(f"{CHAT}/m", *limits)


async def test_a_server_with_one_model_answers_to_any_name(stub):
    stub.window = 8192
    assert (await open_provider(f"{CHAT}/anything", stub.url).describe()).window == 8192


@pytest.mark.usefixtures("presets_at_stub")
async def test_nothing_is_contacted_that_is_not_set_up(stub):
    assert await list_models("preview", {}) == ([ModelInfo("preview")], [])
    assert "needs a key" in (await list_models("openai/m", {}))[1][0]
    assert stub.lookups == []


@pytest.mark.usefixtures("presets_at_stub")
async def test_every_provider_that_is_set_up_is_listed_or_explained(stub, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    stub.pages["/v1/models"] = {
        "models": [{"name": "models/gemini-x", "inputTokenLimit": 1000}, {"name": "models/text-embedding"}]
    }
    with ModelStub(window=8192) as local:
        local.pages["/odd/models"] = "hello"
        configure(f"""
            [providers.odd]
            base = "{CHAT}"
            base_url = "{local.url.replace("/v1", "/odd")}"
            models.known.context_window = 5
        """)
        models, problems = await list_models(f"{CHAT}/stub", {CHAT: local.url})
    assert models == [
        ModelInfo(f"{CHAT}/stub", 8192),
        ModelInfo("gemini/gemini-x", 1000, characters_per_token=4, image_tokens=1120),
        ModelInfo("odd/known", 5),
        ModelInfo("preview"),
    ]
    assert [problem.partition(". ")[0] for problem in problems] == ["The models of odd could not be listed"]
    assert [headers["x-goog-api-key"] for _, headers in stub.lookups] == [KEY]
    assert KEY not in str(local.lookups)


def test_secrets_are_found_even_beside_a_mistake(monkeypatch):
    for name in ("OPENAI_API_KEY", "WORK", "PASS", "TEAM_TOKEN", "TEAM"):
        monkeypatch.setenv(name, f"value-of-{name}")
    configure("""
        [providers.a]
        api_key = "$WORK"
        typo = 1
        headers = { Authorization = "Basic ${PASS}", X-Team = "$TEAM", X-Id = "$TEAM_TOKEN" }
        [providers.b]
        api_key = "literal-key"
        headers = { X-Auth = "Bearer literal-token", X-Key = "none" }
    """)
    assert {"ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "WORK", "PASS", "TEAM_TOKEN"} <= secret_variables()
    named = {f"value-of-{name}" for name in ("OPENAI_API_KEY", "WORK", "PASS", "TEAM_TOKEN")}
    assert secret_values() == named | {"literal-key", "literal-token"}


def test_importing_the_registry_loads_no_heavy_library():
    code = (
        "import sys, evener_tui.providers.registry, evener_tui.providers.tokens;"
        "print({'httpx2', 'tiktoken'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("key", "is_secret"),
    [
        *((word, False) for word in ("placeholder", "EMPTY", "Anything", "not-needed", "sk-no-key-required")),
        *((word, False) for word in ("lm-studio", "YOUR_API_KEY_HERE", "sk-1234")),
        *((key, True) for key in (KEY, "hunter22", "qWeRtYuIoP", "ejqzkvbnwplrtxhd", "correct-horse-battery")),
    ],
)
def test_a_word_too_short_or_plain_to_be_a_secret_is_left_alone(key, is_secret):
    configure(f'providers.ollama.api_key = "{key}"')
    assert hide_keys(f"a {key} b") == ("a [secret hidden: api_key] b" if is_secret else f"a {key} b")
