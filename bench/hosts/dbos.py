"""DBOS: a one-step workflow for each plan, enqueued with a delay."""

import contextlib
import sqlite3
import time

from dbos import DBOS, SetEnqueueOptions, SetWorkflowID

from bench.hosts import post, serve

with contextlib.closing(sqlite3.connect("store.db")) as database:
    # This sticks to the file, and a sync at each commit is SQLite's default.
    database.execute("PRAGMA journal_mode=WAL")
DBOS(
    config={
        "name": "bench",
        "system_database_url": "sqlite:///store.db",
        "application_version": "1",
        "log_level": "WARNING",
        "enable_otlp": False,
        "max_executor_threads": 8,
    }
)
step = DBOS.step()(post)


@DBOS.workflow()
def fire(name: str) -> None:
    step(name)


def create(name: str, due: float) -> None:
    with SetWorkflowID(name), SetEnqueueOptions(delay_seconds=max(0, due - time.time())):
        queue.enqueue(fire, name)


DBOS.launch()
queue = DBOS.register_queue("plans", polling_interval_sec=0.05)
serve(create)
