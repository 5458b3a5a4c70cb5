"""Where every plan's one HTTP POST arrives."""

import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from bench.hosts import ADDRESS
from bench.server import serving

URL = f"http://{ADDRESS[0]}:{ADDRESS[1]}/"
ID = re.compile(rb"webhook-id: *(\S+)", re.IGNORECASE)


class Sink:
    """What has arrived, by the plan's name. The server only logs, so that it is not the limit."""

    def __init__(self, log: int) -> None:
        self.log, self.offset = log, 0
        self.times: dict[str, list[float]] = defaultdict(list)
        # Of the deliveries, and of the runs that they tell of, where a peer sends such ids.
        self.ids: dict[str, set[str]] = defaultdict(set)
        self.runs: dict[str, set[str]] = defaultdict(set)
        self.unsuccessful = 0

    def poll(self) -> int:
        """Reads the new arrivals, and returns how many there were."""
        data = os.pread(self.log, os.fstat(self.log).st_size - self.offset, self.offset)
        lines = data.split(b"\n")[:-1]
        for line in lines:
            self.offset += len(line) + 1
            at, delivery, name = line.decode().split(" ", 2)
            if name.startswith("{"):
                body = json.loads(name)
                name = body["plan"]["name"]
                self.ids[name].add(delivery)
                self.runs[name].add(body["run"]["run_id"])
                self.unsuccessful += body["run"]["status"] != "succeeded"
            self.times[name].append(float(at))
        return len(lines)

    def wait(self, count: float, quiet: float, step: float = 0.05) -> None:
        """Waits until `count` different plans have arrived, or none has for `quiet` seconds."""
        last = time.time()
        while len(self.times) < count and time.time() - last < quiet:
            time.sleep(step)
            if self.poll():
                last = time.time()


@contextmanager
def open_sink(hold: float = 0) -> Iterator[Sink]:
    """`hold` is how long a job takes."""

    def arrive(head: bytes, body: bytes) -> bytes:
        delivery = ID.search(head)
        os.write(log, b"%.6f %s %s\n" % (time.time(), delivery[1] if delivery else b"-", body))
        return b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

    log = os.memfd_create("arrivals")
    try:
        with serving(ADDRESS, arrive, hold):
            yield Sink(log)
    finally:
        os.close(log)
