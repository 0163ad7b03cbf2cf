"""OpenAI's and OpenRouter's login services on loopback, written from their documentation."""

import base64
import hashlib
import json
import secrets
import sys
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from msgspec.structs import replace

from evener_tui.config.presets import PRESETS
from evener_tui.providers import setup
from evener_tui.providers.logins import chatgpt, openrouter

SCOPES = "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct"
RESOURCE = "https://api.openai.com/v1"


@cache
def signing_key(_name):
    return rsa.generate_private_key(65537, 2048)


def point_at(issuer_url, api_url, set_attribute=setattr, set_item=dict.__setitem__):
    """The program has no setting for this, so that nothing can send a token elsewhere."""
    set_attribute(setup, "USUAL_PORTS", {})
    set_attribute(chatgpt, "ISSUER", issuer_url)
    set_attribute(openrouter, "SITE", issuer_url)
    for name in ("chatgpt", "openrouter"):
        set_item(PRESETS, name, replace(PRESETS[name], base_url=api_url))


def program_at(issuer_url, api_url):
    """The command line of a program that uses these servers."""
    code = (
        f"import sys; sys.path.append({__file__.rsplit('/', 3)[0]!r}); from tests.support.issuer import point_at; "
        f"point_at({issuer_url!r}, {api_url!r}); from evener_tui.cli.main import main; sys.exit(main(sys.argv[1:]))"
    )
    return [sys.executable, "-c", code]


class Issuer:
    def __init__(self):
        self.scope, self.claims, self.signer = SCOPES, {}, "published"
        self.refresh_error = None  # a status and a code
        self.on_refresh = lambda: None
        self.asked = []  # the query of each page that the browser opened
        self.access_tokens, self.refresh_tokens, self.revoked = [], [], []
        self.refreshes = 0
        self._codes, self._live, self._lock = {}, {}, threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), lambda *parts: _Handler(self, *parts))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def approve(self, url):
        """The user says yes in the browser. Gives the address that it is sent to, or the code that it shows."""
        page, query, code = urlsplit(url).path, dict(parse_qsl(urlsplit(url).query)), secrets.token_hex(12)
        assert url.startswith(self.url)
        assert query["code_challenge_method"] == "S256"
        self.asked.append(query)
        self._codes[code] = dict(query)
        if page == "/auth":
            assert ("callback_url" in query) != ("key_label" in query)
            return f"{query['callback_url']}?code={code}" if "callback_url" in query else code
        back, is_new = urlsplit(query["redirect_uri"]), query["client_id"] == "dynamic_agent_client"
        assert (page, back.hostname, back.path) == ("/api/accounts/authorize", "127.0.0.1", "/auth/callback")
        assert (query["response_type"], query["resource"], query["scope"]) == ("code", RESOURCE, SCOPES)
        assert query["ext_agent_host_id"].startswith("urn:uuid:")
        assert query.get("agent_name_hint") == ("evener-tui" if is_new else None)
        issued = {"client_id": f"oaiapp_{secrets.token_hex(8)}"} if is_new else {}
        self._codes[code] |= issued
        return f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']} | issued)}"

    def answer(self, path, form):
        match path, form.get("grant_type"):
            case "/.well-known/jwks.json", _:
                key = jwt.algorithms.RSAAlgorithm.to_jwk(signing_key("published").public_key(), as_dict=True)
                return 200, {"keys": [key | {"kid": "one", "alg": "RS256", "use": "sig"}]}
            case "/api/v1/auth/keys", _ if self._redeemed(form):
                self.access_tokens.append(f"sk-or-v1-{secrets.token_hex(16)}")
                return 200, {"key": self.access_tokens[-1]}
            case "/api/accounts/oauth/token", "authorization_code" if asked := self._redeemed(form):
                if all(form[name] == asked[name] for name in ("client_id", "redirect_uri", "resource")):
                    return 200, self._tokens(form["client_id"]) | {"id_token": self._id_token(asked)}
            case "/api/accounts/oauth/token", "refresh_token" if form["resource"] == RESOURCE:
                return self._refresh(form)
            case "/api/accounts/oauth/revoke", _:
                self.revoked.append(form["token"])
                return 200, None
        return 400, {"error": "invalid_grant"}

    def _redeemed(self, form):
        asked = self._codes.pop(form["code"], None)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        return asked if asked and asked["code_challenge"] == challenge.decode() else None

    def _refresh(self, form):
        self.on_refresh()
        with self._lock:
            self.refreshes += 1
            if self.refresh_error:
                return self.refresh_error[0], {"error": self.refresh_error[1]}
            if self._live.pop(form["client_id"], None) != form["refresh_token"]:  # which also ends the latest one
                return 401, {"error": {"code": "refresh_token_reused", "message": "It was already used."}}
            return 200, self._tokens(form["client_id"])

    def _tokens(self, client_id):
        self.access_tokens.append(f"at-{secrets.token_hex(16)}")
        self.refresh_tokens.append(f"rt-{secrets.token_hex(16)}")
        self._live[client_id] = self.refresh_tokens[-1]
        tokens = {"access_token": self.access_tokens[-1], "refresh_token": self.refresh_tokens[-1]}
        return tokens | {"token_type": "Bearer", "expires_in": 3600, "scope": self.scope}

    def _id_token(self, asked):
        claims = {"iss": self.url, "aud": asked["client_id"], "nonce": asked["nonce"], "exp": int(time.time()) + 600}
        claims |= {"sub": "user-1", "email": "user@example.invalid"} | self.claims
        if self.signer is None:
            return jwt.encode(claims, None, "none", headers={"kid": "one"})
        return jwt.encode(claims, signing_key(self.signer), "RS256", headers={"kid": "one"})


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, issuer, *parts):
        self.issuer = issuer
        super().__init__(*parts)

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        form = json.loads(body) if self.path == "/api/v1/auth/keys" else dict(parse_qsl(body))
        status, answer = self.issuer.answer(self.path, form)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode() if answer else b"")

    def do_GET(self):
        self.do_POST()
