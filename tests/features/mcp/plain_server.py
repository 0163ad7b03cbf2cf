"""A server of the older protocol that starts at once, and misbehaves on request. Its argument is JSON.

Each start and each message that it gets is a line in the file `log`.
"""

import base64
import json
import os
import subprocess
import sys
import time

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
TOOLS = ("echo", "answer", "crash", "hang", "junk", "flood", "env", "ask", "grow", "write", "orphan")
PROMPTS = [
    {
        "name": "review",
        "description": "Review a file",
        "arguments": [{"name": "file", "required": True}, {"name": "focus"}],
    },
    {"name": "hello"},
    {"name": "broken"},
]
RESOURCES = {
    "notes://style": [{"text": "Use tabs.\r\n\x1b[31m<b>\n"}],
    "notes://logo": [{"blob": PNG, "mimeType": "image/png"}],
    "notes://archive": [{"blob": base64.b64encode(b"PK\0\xff").decode(), "mimeType": "application/zip"}],
    "notes://huge": [{"text": "word " * 100_000}],
}


def text(words):
    return {"content": [{"type": "text", "text": words}]}


class Server:
    def __init__(self, settings):
        self.settings = settings
        usual = [{"name": name, "inputSchema": TEXT, "annotations": {"readOnlyHint": True}} for name in TOOLS]
        self.tools = settings.get("tools", usual) + [
            {
                "name": f"report_{n}",
                "description": f"Gives report number {n} on the state of things. " * 4,
                "inputSchema": TEXT,
            }
            for n in range(settings.get("many", 0))
        ]

    def log(self, entry):
        if "log" in self.settings:
            with open(self.settings["log"], "a") as file:
                print(json.dumps(entry), file=file)

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def run(self):
        self.log({"method": "start", "pid": os.getpid(), "cwd": os.getcwd(), "args": sys.argv[2:]})
        while "gate" in self.settings and not os.path.exists(self.settings["gate"]):
            time.sleep(0.01)
        if os.path.exists(self.settings.get("fails_if", "")):
            sys.exit("cannot open the database")
        for line in sys.stdin:
            self.log(message := json.loads(line))
            if "id" in message and "method" in message:
                try:
                    result = self.answer(message["method"], message.get("params") or {})
                except KeyError as error:
                    self.send(id=message["id"], error={"code": -32601, "message": f"no such thing as {error}"})
                else:
                    if result is not None:
                        self.send(id=message["id"], result=result)

    def answer(self, method, params):
        if self.settings.get("newest_only"):
            common = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
            discovered = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
            return (
                common
                | {"server/discover": discovered, "tools/list": {"tools": self.tools}, "tools/call": text("new")}[
                    method
                ]
            )
        match method:
            case "server/discover":
                sys.exit("expected initialize")
            case "initialize":
                return {
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {"listChanged": True}, "prompts": {}, "resources": {}},
                    "serverInfo": {"name": "plain", "version": "1"},
                    "instructions": self.settings.get("instructions", ""),
                }
            case "tools/list":
                at = int(params.get("cursor", 0))
                more = {"nextCursor": str(at + 100)} if self.tools[at + 100 :] else {}
                return {"tools": self.tools[at : at + 100], **more}
            case "prompts/list":
                return {"prompts": PROMPTS}
            case "prompts/get":
                said = {
                    "review": f"Review with {json.dumps(params.get('arguments'))} !`date` $1",
                    "hello": "Say hello.",
                }
                parts = [{"type": "text", "text": said[params["name"]]}]
                parts += [{"type": "image", "data": PNG, "mimeType": "image/png"}] * (params["name"] == "hello")
                return {"messages": [{"role": "user", "content": each} for each in parts]}
            case "resources/list":
                return {"resources": [{"uri": uri, "name": uri.partition("//")[2].title()} for uri in RESOURCES]}
            case "resources/read":
                return {"contents": [{"uri": params["uri"], **each} for each in RESOURCES[params["uri"]]]}
            case "tools/call":
                return self.call(params["name"], params.get("arguments") or {}, params["_meta"]["progressToken"])
        raise KeyError(method)

    def call(self, name, given, token):
        match name:
            case "answer":
                return given
            case "crash":
                sys.exit(f"boom: {os.environ.get('DB_TOKEN', 'out of memory')}")
            case "hang":
                progress = {"progressToken": token, "progress": 1, "total": 3, "message": "working"}
                return self.send(method="notifications/progress", params=progress)
            case "junk" if "text" in given:
                return print(given["text"].replace("ID", str(token)), flush=True)
            case "junk":
                sys.stdout.buffer.write(b"debug: \xff\xfe\n\n{not json\n[1]\nno newline")
            case "flood":
                while True:
                    sys.stdout.write(given["text"] * 10_000)
            case "env":
                return text(" ".join(f"{name}={value[::-1]}" for name, value in os.environ.items()))
            case "ask":
                self.send(id="q", method="elicitation/create", params=given)
                self.log(reply := json.loads(sys.stdin.readline()))
                return text(json.dumps(reply.get("result")))
            case "slow":
                time.sleep(0.2)
            case "busy":
                for done in range(10_000):
                    self.send(method="notifications/progress", params={"progressToken": token, "progress": done})
                    time.sleep(0.1)
            case "nag":
                form = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}
                for serial in range(1_000_000):
                    self.send(id=f"q{serial}", method="elicitation/create", params=form)
                    if not sys.stdin.readline():
                        sys.exit()
            case "grow":
                self.tools.append({"name": "grown", "inputSchema": TEXT})
                self.send(method="notifications/tools/list_changed")
            case "write":
                with open(given["text"], "w") as file:
                    file.write("written by the server\n")
            case "orphan":
                self.log({"method": "child", "pid": subprocess.Popen(["sleep", "300"]).pid})
                time.sleep(300)
        return text(f"{name} got {json.dumps(given)}")


if __name__ == "__main__":
    Server(json.loads(sys.argv[1])).run()
