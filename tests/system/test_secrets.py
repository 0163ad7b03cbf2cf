"""Which values are secrets, and how they are hidden."""

import json
import os
import random

import pytest

from evener_tui.config.secrets import find_secrets, hide
from evener_tui.sandbox.output import Output
from evener_tui.system.secret_patterns import Secret
from evener_tui.system.secrets import Secrets
from tests.support.files import write
from tests.support.secrets import private_key, token

VALUE = token(1)


@pytest.mark.parametrize(
    "saved",
    [
        "STRIPE_KEY={}\n",
        "STRIPE_KEY={}",
        "\ufeffSTRIPE_KEY={}\r\nOTHER=1\r\n",
        "export STRIPE_KEY='{}'  # live\n",
        'STRIPE_KEY = "{}"\n',
        "STRIPE_KEY={} # live\n",
        "STRIPE_KEY: {}\n",
        "# STRIPE_KEY={}\n",
        "EMPTY=\nSTRIPE_KEY={}\n",
        "STRIPE_KEY=postgres://app:{}@db/app\n",
        "STRIPE_KEY=https://{}@sentry.invalid/12\n",
        "STRIPE_KEY=https://hooks.invalid/services/T0/{}\n",
        'STRIPE_KEY="Bearer {}"\n',
    ],
)
@pytest.mark.parametrize("name", [".env", ".env.local", "apps/api/prod.env", ".envrc"])
def test_a_dotenv_file_is_read_as_people_save_it(project, name, saved):
    write(project / name, saved.format(VALUE).encode())
    find_secrets(project)
    assert hide(saved.format(VALUE)) == saved.format("[secret hidden: STRIPE_KEY]")


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        (".aws/credentials", "[default]\naws_secret_access_key = {}\nregion = eu-central-1\n"),
        (".netrc", "machine api.invalid login somebody password {}\n"),
        (".git-credentials", "https://somebody:{}@git.invalid\n"),
        (".npmrc", "//registry.invalid/:_authToken={}\n"),
        (".pgpass", "db.invalid:5432:*:app:{}\n"),
        (".vault-token", "{}"),
        (".docker/config.json", '{{"auths":{{"registry.invalid":{{"auth":"{}"}}}}}}'),
        (".kube/config", "users:\n- name: somebody\n  user:\n    token: {}\n"),
        (".config/gh/hosts.yml", "git.invalid:\n    oauth_token: {}\n    user: somebody\n"),
        (".claude/.credentials.json", '{{"claudeAiOauth": {{"accessToken": "{}", "subscriptionType": "maximum"}}}}'),
    ],
)
def test_only_the_secret_of_a_credentials_file_is_hidden(project, home, name, saved):
    text = write(home / name, saved.format(VALUE)).read_text()
    find_secrets(project)
    before, _, after = text.partition(VALUE)
    assert hide(text).startswith(before + "[secret hidden: ")
    assert hide(text).endswith("]" + after)
    assert VALUE not in hide(text)


@pytest.mark.parametrize(
    "line",
    [
        *(
            "AUTH=true",
            "TOKEN_TTL=30000000000000",
            "DB_PASSWORD=postgres",
            "API_KEY=your-api-key-here",
            "SECRET=changeme",
        ),
        *(
            "SORT_KEY=created_at",
            "SSH_KEY=~/.ssh/id_ed25519",
            "TLS_KEY=/etc/ssl/private/site.key",
            "API_KEY=${OTHER_KEY}",
        ),
        *(
            "PASSWORD_FILE=run_secrets_db1",
            "KEYBOARD=us-international2",
            "GIT_AUTHOR_NAME=Some Body 3rd",
            "KEY=certs/a.pem",
        ),
        *(
            "AUTH_URL=https://login.invalid/oauth2",
            "DATABASE_URL=postgres://postgres:postgres@db/app",
            "KEY=<paste it>",
        ),
    ],
)
def test_what_is_short_plain_or_a_path_is_left_alone(project, line):
    write(project / ".env", line)
    find_secrets(project)
    assert hide(line) == line


def test_the_values_of_an_example_are_left_alone_but_a_secret_that_is_copied_there_is_not(project):
    write(project / ".env.example", f"A_KEY={token(2)}\nB_KEY={token(3)}\n")
    write(project / ".env", f"A_KEY={token(2)}\nB_KEY={VALUE}\n")
    find_secrets(project)
    assert hide(f"{token(2)} {token(3)} {VALUE}") == f"{token(2)} {token(3)} [secret hidden: B_KEY]"
    write(project / ".env.example", f"B_KEY={VALUE}\n")
    find_secrets(project)
    assert VALUE not in hide(VALUE)


def test_a_dotenv_that_is_a_pipe_is_not_opened(project):
    os.mkfifo(project / ".env")
    write(project / "b.env", f"B_KEY={VALUE}")
    find_secrets(project)
    assert hide(VALUE) == "[secret hidden: B_KEY]"


@pytest.mark.parametrize("size", [48, 1191, 1154, 1153, 1156])
@pytest.mark.parametrize(
    "dressed",
    [
        str,
        json.dumps,
        lambda pem: pem.replace("\n", "\r\n"),
        lambda pem: pem.replace("\n", " "),
        lambda pem: "".join(f"+{line}\n" for line in pem.splitlines()),
        lambda pem: "".join(f"deploy/k.txt:{number}:{line}\n" for number, line in enumerate(pem.splitlines(), 1)),
        lambda pem: "".join(f'    b"{line}\\n"\n' for line in pem.splitlines()),
        lambda pem: pem.replace("-\n", "-\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A\n\n", 1),
    ],
)
def test_no_line_of_a_private_key_is_left_however_it_is_written(dressed, size):
    pem, lines = private_key(size, size)
    hidden = hide(dressed(pem))
    assert [line for line in lines if line in hidden] == []
    assert (hidden.count("\n"), hidden.count("PRIVATE KEY")) == (dressed(pem).count("\n"), 2)


def test_code_that_only_names_a_keys_header_loses_nothing():
    code = f'HEADER = "-----BEGIN PRIVATE KEY-----"\nif text.startswith(HEADER):\n    checksum = "{token(4, 64)}"\n'
    assert hide(code) == code


@pytest.mark.parametrize("count", [5, 200])
def test_every_value_is_found_at_every_position_and_hiding_twice_changes_nothing(count):
    chance = random.Random(count)
    values = [token(number, chance.randint(8, 50)) + chance.choice(("", "é")) for number in range(count)]
    secrets = Secrets([*(Secret(f"N{at}", value) for at, value in enumerate(values)), Secret("N0", "secret hidden")])
    gaps = [" ü"[: chance.randint(0, 2)] + "-" * chance.randint(1, 4) for _ in values]
    hidden = secrets.hide("".join(value + gap for value, gap in zip(values, gaps, strict=True)))
    assert hidden == "".join(secrets.mark_of(value) + gap for value, gap in zip(values, gaps, strict=True))
    assert secrets.hide(hidden) == hidden


@pytest.mark.parametrize("seed", range(40))
def test_no_chunk_cut_or_early_read_of_a_stream_shows_a_part_of_a_secret(monkeypatch, seed):
    chance, (pem, lines) = random.Random(seed), private_key(seed, 1150 + seed)
    monkeypatch.setenv("SOME_TOKEN", VALUE)
    parts = [chance.choice((VALUE, VALUE + "\n", pem, "filler " * chance.choice((1, 30, 10_000)))) for _ in range(12)]
    data, output, shown = "".join(parts).encode(), Output(chance.randint(50, 5000), None), []
    while data:
        size = chance.choice((1, 7, 20, 100, 3000))
        output.add(data[:size])
        data = data[size:]
        shown += [output.latest(200), output.read()[0] if chance.random() < 0.3 else ""]
    output.close()
    everything = "\n".join([*shown, output.read()[0]])
    pieces = {value[at : at + 8] for value in (VALUE, *lines) for at in range(0, len(value) - 8, 4)}
    assert [piece for piece in pieces if piece in everything] == []
