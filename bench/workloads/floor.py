"""What this disk and this sink allow."""

import contextlib
import socket
import sqlite3
import time
from pathlib import Path

from bench.figures import Figures, spread, timed
from bench.hosts import ADDRESS
from bench.sink import open_sink


def disk(directory: Path) -> Figures:
    """One small row, with one index, in each commit."""
    with contextlib.closing(sqlite3.connect(directory / "store.db")) as database:
        database.executescript("""
            PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;
            CREATE TABLE plan (id INTEGER PRIMARY KEY, due REAL, body BLOB);
            CREATE INDEX plan_due ON plan (due)
        """)

        def commit(_index: int) -> None:
            with database:
                database.execute("INSERT INTO plan VALUES (NULL, ?, ?)", (time.time(), bytes(200)))

        durations = timed(commit, 2000)
    return {"commits_per_s": len(durations) / sum(durations), **spread("commit", durations)}


def sink(_directory: Path) -> Figures:
    """One Python client with 32 requests in flight, so a lower bound."""
    with open_sink(), contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_connection(ADDRESS)) for _ in range(32)]

        def exchange(_index: int) -> None:
            for connection in sockets:
                connection.sendall(b"POST / HTTP/1.1\r\nContent-Length: 4\r\n\r\nplan")
            for connection in sockets:
                connection.recv(256)

        durations = timed(exchange, 500)
    return {"posts_per_s": len(durations) * len(sockets) / sum(durations)}
