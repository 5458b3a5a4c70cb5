"""rota with many clients, and with many plans."""

import contextlib
import selectors
import sqlite3
import statistics
import time
from pathlib import Path

from bench.figures import Figures, timed
from bench.peers.rota import Adapter, plan
from bench.sink import open_sink
from bench.workloads.shared import FAR_S, lone_plans, restart, store_far

CLIENTS = 16
CROWD_PLANS = 10_000
# What a copy of a row has in place of the original's. `n` counts the copies.
COPIED = {
    "plan_id": "copy.plan_id",
    "run_id": "copy.run_id",
    "seq": "original.seq + n",
    "run_seq": "original.run_seq + n",
    "name_key": "'copy-' || n",
    "twin_key": "random()",
    "next_slot": "original.next_slot + n * 1000000",
    "due_at": "original.due_at + n * 1000000",
}


def crowd(rota: Adapter) -> Figures:
    """Each client is a `rota mcp` of its own, with one request at a time."""
    rota.start()
    clients = [rota.client, *(rota.connect() for _ in range(CLIENTS - 1))]
    first, selector = int(time.time()) + FAR_S, selectors.DefaultSelector()
    plans = (plan(f"far-{index}", first + index) for index in range(CROWD_PLANS))
    began = time.perf_counter()
    for client in clients:
        selector.register(client.output, selectors.EVENT_READ, client)
        client.begin("cron_manage", next(plans))
    while selector.get_map():
        for key, _ in selector.select():
            key.data.result()
            if following := next(plans, None):
                key.data.begin("cron_manage", following)
            else:
                selector.unregister(key.fileobj)
    return {"clients": CLIENTS, "plans_per_s": CROWD_PLANS / (time.perf_counter() - began)}


def million(rota: Adapter) -> Figures:
    """The same costs with 10,000 plans and runs, and with 1,000,000 of each."""
    figures: Figures = {}
    parent = rota.dir
    for label, size in ("10k", 10_000), ("1m", 1_000_000):
        rota.dir = parent / label
        rota.dir.mkdir()
        fill(rota, size)
        costs = {
            "ready_ms": statistics.median(restart(rota) for _ in range(5)),
            "create_ms": statistics.median(store_far(rota, 2000, "far")) * 1000,
            "list_ms": median_ms(rota, "list"),
            "runs_ms": median_ms(rota, "runs"),
            "lag_ms": lone_plans(rota, "lone")["lag_p50_ms"],
            "peak_rss_mib": rota.peak_rss_mib(),
        }
        figures |= {f"{name}_at_{label}": cost for name, cost in costs.items()}
        rota.kill()
    return figures


def median_ms(rota: Adapter, mode: str) -> float:
    return statistics.median(timed(lambda _: rota.manage({"mode": mode}), 200)) * 1000


def fill(rota: Adapter, size: int) -> None:
    """Makes one plan and one delivered run of it through rota, and the others as copies in SQL."""
    with open_sink() as sink:
        rota.start()
        made = rota.manage(plan("original", time.time() + FAR_S))["plan"]
        asked = {"plan_id": made["plan_id"], "expected_revision": 1, "request_id": "run"}
        run = {"mode": "view_run", "run_id": rota.manage({"mode": "run_now", **asked})["run_id"]}
        sink.wait(1, quiet=10)
        while rota.manage(run)["run"]["deliveries"][0]["status"] != "sent":
            time.sleep(0.01)
    rota.kill()
    copy_rows(rota.dir / ".rota" / "store.db", size - 1)


def copy_rows(store: Path, copies: int) -> None:
    with contextlib.closing(sqlite3.connect(store)) as database:
        database.executescript(f"""
            PRAGMA cache_size = -2000000;
            CREATE TEMP TABLE copy AS
              WITH RECURSIVE count(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM count LIMIT {copies})
              SELECT n, lower(hex(randomblob(8))) AS plan_id, lower(hex(randomblob(8))) AS run_id
              FROM count;
        """)
        for table in "plans", "plan_revisions", "runs", "deliveries", "notices":
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(COPIED.get(column, f"original.{column}") for column in columns)
            with database:
                database.execute(
                    f"INSERT INTO {table} SELECT {values}"
                    f" FROM (SELECT * FROM {table} LIMIT 1) AS original, copy"
                )
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
