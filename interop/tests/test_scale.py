"""Prints how long each page takes with 10,000 plans and 1,000,000 runs."""

import json
import statistics
import time
from urllib.request import HTTPCookieProcessor, build_opener

from harness.database import database, finished_run, spending

PLANS, RUNS, DAYS = 10_000, 1_000_000, 30
SPENDERS = 2_000
UNREAD = 100_000


def fill(rota):
    now, ids = time.time(), [f"{number:08}plan0000" for number in range(PLANS)]
    with database(rota) as db:
        [plan], [revision] = db.rows("plans"), db.rows("plan_revisions")
        spec = json.loads(revision["spec"])
        db.insert("plans", (plan | {"plan_id": it, "name_key": it} for it in ids))
        specs = ({"plan_id": it, "spec": json.dumps(spec | {"name": it})} for it in ids)
        db.insert("plan_revisions", (revision | it for it in specs))

        def run(seq):
            # A tenth of all runs are the first plan's.
            plan = ids[0 if seq % 10 == 0 else seq // 10 % PLANS]
            due = now - DAYS * 86400 * (1 - seq / RUNS)
            return finished_run(seq, plan, plan, due, "succeeded" if seq % 47 else "failed", 0.01)

        db.insert("runs", map(run, range(1, RUNS + 1)))
        notice = {"kind": "run.finished", "at": int(now * 1e6), "status": "succeeded"}
        notice |= {"plan_id": ids[0], "plan_name": ids[0], "text": "All is well."}
        db.insert("notices", (notice | {"seq": seq} for seq in range(1, UNREAD + 1)))
        days = [now - day * 86400 for day in range(DAYS)]
        rows = (spending(it, "local/small", day, 0.05) for day in days for it in ids[:SPENDERS])
        db.insert("spending", rows)
        db.connection.execute("DELETE FROM tallies")
        tallies = {"active": PLANS + 1, "unread": UNREAD}
        db.insert("tallies", ({"name": name, "total": total} for name, total in tallies.items()))
    return ids[0], run(RUNS // 2)["run_id"]


def test_every_page_answers(rota, capsys):
    daemon = rota.serve()
    rota.json("add", "every 12 hours", "true", "--script")
    daemon.stop()
    plan, run = fill(rota)
    rota.serve()
    browser = build_opener(HTTPCookieProcessor())
    with browser.open(rota.json("web")["url"]) as home:
        root = home.url.rstrip("/")
    for path, expected in {
        "/": "10,001 active plans",
        "/plans": "Next page",
        "/plans?q=9999plan": "00009999plan0000",
        "/plans?state=paused": "No plan matches",
        f"/plans/{plan}": "Next page",
        "/plans/new": "Create plan",
        "/runs": "Next page",
        "/runs?cursor=1000": "Next page",
        f"/runs/{run}": "Succeeded",
        "/inbox": "All is well.",
        "/usage": "local/small",
    }.items():
        times = []
        for _ in range(5):
            began = time.perf_counter()
            with browser.open(root + path) as response:
                assert expected in response.read().decode(), path
            times.append(time.perf_counter() - began)
        with capsys.disabled():
            print(f"{statistics.median(times) * 1000:6.0f} ms  {path}")
