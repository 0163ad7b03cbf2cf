"""What is known of a model, from where, and what follows from it."""

import base64
import datetime
import json
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import msgspec
import pytest

from evener_tui.config.presets import PRESETS
from evener_tui.protocol.images import dimensions_of
from evener_tui.protocol.messages import Image, ModelInfo
from evener_tui.providers.model_facts import image_problem
from evener_tui.providers.model_table import ModelTable, Row, model_table
from evener_tui.providers.registry import open_provider
from tests.providers.exchange import CHAT, MESSAGES, RESPONSES, body, configure, request
from tests.support.model_server import ModelStub

pytestmark = pytest.mark.anyio

DEFAULTS = [f"{name}/{preset.default_model}" for name, preset in PRESETS.items() if preset.is_vendor]


@pytest.fixture
def no_list(stub, vendors):
    stub.pages["/v1/models"] = {"data": []}


@pytest.mark.usefixtures("no_list")
@pytest.mark.parametrize("model", DEFAULTS)
async def test_each_default_model_is_known(model):
    info = await open_provider(model).describe()
    assert info.window > info.max_output_tokens > 30_000
    assert (info.priced, info.takes_effort) == (True, True)
    assert datetime.date.fromisoformat(info.prices_date).year >= 2026


@pytest.mark.usefixtures("vendors")
async def test_settings_outrank_the_list_which_outranks_the_table(stub, monkeypatch):
    monkeypatch.setitem(model_table().models, "anthropic/m", Row(1000, 100, True, (1, 2, None, None)))
    stub.pages["/v1/models"] = {"data": [{"id": "m", "max_input_tokens": 2000}]}
    known = {"can_search": True, "priced": True, "takes_effort": True}
    described = await open_provider("anthropic/m").describe()
    assert described == ModelInfo("anthropic/m", 2000, 100, prices=(1, 2), prices_date=model_table().date, **known)
    configure("providers.anthropic.models.m = { context_window = 3000, input_price = 5 }")
    assert await open_provider("anthropic/m").describe() == ModelInfo("anthropic/m", 3000, 100, prices=(5, 2), **known)
    assert (await open_provider("anthropic/m", window=4000).describe()).window == 4000


@pytest.mark.parametrize("model", [*DEFAULTS, f"{CHAT}/gpt-4o", f"{MESSAGES}/claude-sonnet-5-5"])
async def test_another_server_gets_nothing_from_a_vendors_name(model):
    with ModelStub() as local:
        assert await open_provider(model, local.url).describe() == ModelInfo(
            model, can_search=model.startswith(("anthropic/", "openai/"))
        )


@pytest.mark.usefixtures("vendors")
@pytest.mark.parametrize(("price", "priced"), [("0.000003", True), ("0", True), ("-1", False), (3, False)])
async def test_openrouters_list_has_prices_and_efforts(stub, price, priced):
    row = {"id": "a/b", "pricing": {"prompt": price, "completion": price}, "supported_parameters": ["reasoning"]}
    stub.pages["/v1/models"] = {"data": [row]}
    info = await open_provider("openrouter/a/b").describe()
    assert (info.priced, info.prices_date, info.takes_effort) == (priced, "", True)


@pytest.mark.usefixtures("no_list")
@pytest.mark.parametrize(
    ("model", "characters", "image"),
    [
        ("anthropic/claude-haiku-4-5-20251001", 3.4, 1568),
        ("anthropic/claude-sonnet-4-20250514", 3.4, 1568),
        ("openrouter/anthropic/claude-opus-4.6", 3.4, 1568),
        ("anthropic/claude-opus-4-7", 2.5, 4784),
        ("openrouter/anthropic/claude-sonnet-5.5", 2.5, 4784),
        ("openai/gpt-6.2-sol", 4, 3000),
        ("gemini/gemini-flash-latest", 4, 1120),
        ("openrouter/qwen/qwen3", 3.5, 1600),
    ],
)
async def test_each_family_has_its_own_figures(model, characters, image):
    info = await open_provider(model).describe()
    assert (info.characters_per_token, info.image_tokens) == (characters, image)


@pytest.mark.parametrize(
    ("provider", "field", "value"),
    [
        (CHAT, "reasoning_effort", "high"),
        ("gemini", "reasoning_effort", "high"),
        ("openrouter", "reasoning", {"effort": "high"}),
        (RESPONSES, "reasoning", {"effort": "high"}),
        ("openai", "reasoning", {"effort": "high", "summary": "auto"}),
        ("anthropic", "output_config", {"effort": "high"}),
    ],
)
def test_an_effort_goes_only_to_a_model_that_takes_one(provider, field, value):
    assert body(provider, effort="high") == body(provider)
    configure(f"providers.{provider}.models.m.takes_effort = true")
    assert body(provider, effort="high") == body(provider) | {field: value}


@pytest.mark.usefixtures("no_list")
def test_no_more_output_is_asked_for_than_the_model_allows():
    asked = msgspec.structs.replace(request(), max_output_tokens=900_000)
    assert open_provider("anthropic/claude-haiku-4-5").payload(asked)["max_tokens"] == 64_000


def png(width, height):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height)


@pytest.mark.parametrize(
    "header",
    [
        png(9000, 300),
        b"GIF89a\x28\x23\x2c\x01",
        b"\xff\xd8\xff\xe1\0\x04\xff\xc0\xff\xff\xc2\0\x11\x08\x01\x2c\x23\x28",
        b"RIFF\0\0\0\0WEBPVP8X\x0a\0\0\0\0\0\0\0\x27\x23\0\x2b\x01\0",
        b"RIFF\0\0\0\0WEBPVP8L\0\0\0\0\x2f\x27\xe3\x4a\0",
        b"RIFF\0\0\0\0WEBPVP8 \0\0\0\0\0\0\0\x9d\x01\x2a\x28\x23\x2c\x01",
    ],
)
def test_an_images_size_is_read_from_its_header(header):
    assert dimensions_of(header) == (9000, 300)
    assert {dimensions_of(header[:cut]) for cut in range(len(header))} == {None}


@pytest.mark.usefixtures("no_list")
@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (png(8000, 8000).ljust(7_500_000), ""),
        (png(10, 8001), "The image shot.png is 10x8001 pixels, and anthropic/claude-sonnet-5-5 takes at most 8000"),
        (png(10, 10).ljust(7_500_001), "The image shot.png is 7,500,001 bytes"),
    ],
    ids=["at the limits", "too tall", "too heavy"],
)
async def test_an_image_that_is_too_large_is_named_with_the_limit(data, problem):
    image = Image("image/png", base64.b64encode(data).decode(), "shot.png")
    said = image_problem(await open_provider("anthropic/claude-sonnet-5-5").describe(), image)
    assert said.startswith(problem) if problem else said == ""
    assert image_problem(ModelInfo("local/m"), image) == ""


def test_the_script_makes_a_table_that_loads(tmp_path):
    entry = {"litellm_provider": "gemini", "mode": "chat", "supports_function_calling": True, "max_input_tokens": 900}
    prices = {"input_cost_per_token": 1.25e-06, "output_cost_per_token": 1e-05}
    long = {f"{name}_above_200k_tokens": 2 * price for name, price in prices.items()}
    data = {
        "gemini/a": entry | prices | long,
        "b": entry | {"mode": "embedding"},
        "c": entry | {"litellm_provider": "x"},
    }
    wheel, output = tmp_path / "litellm-1.2.3-py3-none-any.whl", tmp_path / "models.json"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("litellm/model_prices_and_context_window_backup.json", json.dumps(data))
    script = Path(__file__).parents[2] / "scripts/make_model_table.py"
    subprocess.run([sys.executable, script, wheel, "--output", output], check=True, capture_output=True)
    row = Row(900, None, False, (1.25, 10, None, None), 200_000, (2.5, 20, None, None))
    assert msgspec.json.decode(output.read_bytes(), type=ModelTable).models == {"gemini/a": row}
    assert "LiteLLM 1.2.3" in output.read_text()
