"""An MCP client on a server's standard streams."""

import json
from subprocess import Popen
from typing import Any

Json = dict[str, Any]


class Client:
    def __init__(self, server: Popen[str]) -> None:
        assert server.stdin
        assert server.stdout
        self.input, self.output, self.last_id = server.stdin, server.stdout, 0
        me = {"name": "bench", "version": "0"}
        self.ask(
            "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me}
        )
        self.result()
        self.send(method="notifications/initialized")

    def call(self, tool: str, arguments: Json) -> Json:
        self.begin(tool, arguments)
        return self.result()

    def begin(self, tool: str, arguments: Json) -> None:
        self.ask("tools/call", {"name": tool, "arguments": arguments})

    def ask(self, method: str, params: Json) -> None:
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)

    def send(self, **message: object) -> None:
        self.input.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")

    def result(self) -> Json:
        while (reply := json.loads(self.output.readline())).get("id") != self.last_id:
            pass
        if "error" in reply or reply["result"].get("isError"):
            raise RuntimeError(reply)
        result: Json = reply["result"]
        return result
