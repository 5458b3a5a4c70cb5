"""rota over MCP: a `notify` plan that is delivered to a webhook channel."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

from bench import sink
from bench.mcp import Client, Json
from bench.peers import Peer


class Adapter(Peer):
    # Lines for the top of config.toml.
    config = ""

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        # Fields that `create` gives each plan in place of the usual ones.
        self.work: Json = {}

    def start(self) -> None:
        home = self.dir / ".rota"
        home.mkdir(mode=0o700, exist_ok=True)
        channel = f'[channels.sink]\nkind = "webhook"\nurl = "{sink.URL}"\n'
        (home / "config.toml").write_text(f"{self.config}\n{channel}")
        (home / "daemon.json").unlink(missing_ok=True)
        daemon = self.spawn(os.environ["ROTA_BIN"], "serve", "--listen", "127.0.0.1:0", pipes=False)
        while not (home / "daemon.json").exists():
            if daemon.poll() is not None:
                raise RuntimeError(f"rota did not start; see {self.dir}/peer.log")
            time.sleep(0.001)
        self.client = self.connect()

    def connect(self) -> Client:
        return Client(self.spawn(os.environ["ROTA_BIN"], "mcp"))

    def create(self, name: str, due: float) -> None:
        self.manage(plan(name, due) | self.work)

    def manage(self, arguments: Json) -> Json:
        result: Json = self.client.call("cron_manage", arguments)["structuredContent"]
        return result


def plan(name: str, due: float) -> Json:
    return {
        "mode": "create",
        "request_id": name,
        "name": name,
        "run_as": "notify",
        "instructions": name,
        "schedule": {"kind": "once", "at": datetime.fromtimestamp(due, UTC).isoformat()},
        "deliver": ["sink"],
    }
