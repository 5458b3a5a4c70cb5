"""mcp-cron over MCP: an HTTP task with a cron line, since it has no one-off time."""

import os
import time

from bench import sink
from bench.mcp import Client
from bench.peers import Peer


class Adapter(Peer):
    whole_seconds = True

    def start(self) -> None:
        options = "-transport stdio -db-path store.db -log-level warn -log-file peer.log"
        self.client = Client(self.spawn(os.environ["MCP_CRON_BIN"], *options.split()))

    def create(self, name: str, due: float) -> None:
        at = time.gmtime(due)
        line = f"{at.tm_sec} {at.tm_min} {at.tm_hour} {at.tm_mday} {at.tm_mon} *"
        task = {"name": name, "schedule": line, "url": sink.URL, "body": name, "enabled": True}
        self.client.call("add_http_task", task)
