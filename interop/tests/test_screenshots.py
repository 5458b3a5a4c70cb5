"""Photographs every page, empty and in use, and checks that none is wider than a phone."""

import random
import sys
import time
from datetime import datetime
from pathlib import Path

from harness.browser import browse, sign_in
from harness.database import database, finished_run, spending
from harness.model import Call, Say
from harness.user import provided, wait_for

ROOT = Path(__file__).parents[2]
ASSETS = ROOT / "crates/rota-server/assets"
SCREENS = {"desktop": (1280, 800), "phone": (390, 844)}
HOUR, DAY = 3600, 86400

DIGEST = """## 3 open pull requests

**#412 is ready to merge**: it is approved, and all 1,204 tests pass.

| Pull request | State | Waiting for |
|---|---|---|
| #412 Retry failed webhooks | Approved | Nobody |
| #415 Bump `tokio` | Open | A review |
| #418 New checkout page | Draft | Its author |
"""
LIST = Call("shop__list_pull_requests", {"repository": "acme/shop", "state": "open"})
CHECKS = Call("shop__list_checks", {"number": 412})
MERGE = Call("shop__merge_pull_request", {"number": 412, "method": "squash"})
INVOICE = Call("shop__send_invoice", {"customer": "C-2041", "amount_eur": 480})

# A name, a schedule, its period, the cost of a run, instructions, flags, and the model's replies.
PLANS = [
    ("Pull request digest", "daily at 09:00", DAY, 0.62, "Summarise the open pull requests in "
     "acme/shop. Say which are ready to merge, and who each is waiting for.", [],
     [LIST, CHECKS, Say(DIGEST)]),
    ("Merge approved changes", "every 4 hours", 4 * HOUR, 0.21,
     "Merge every approved pull request whose checks pass.", [], [LIST, CHECKS, MERGE]),
    ("Triage support mail", "every hour", HOUR, 0.07, "Sort new support mail by urgency.",
     ["--day-usd", "3"], [Say("Two messages are urgent, and both are about a failed refund.")]),
    ("Send invoices", "daily at 06:30", DAY, 0.34, "Invoice yesterday's orders.",
     ["--permission", "auto"], [INVOICE]),
    ("Restock filters", "mondays at 08:00", 7 * DAY, 0.4, "Reorder what is low.",
     ["--permission", "auto"], [Call("shop__restock", {})]),
    ("Dependency audit", "daily at 22:00", DAY, 0.18, "Look for new advisories.", [], []),
    ("Database backup", "daily at 02:00", DAY, 0,
     "echo 'Dumping shop'; echo 'pg_dump: connection refused' >&2; exit 1", ["--script"], []),
    ("Check the storefront", "every 30 minutes", HOUR / 2, 0, "echo '200 OK in 84 ms'",
     ["--script"], []),
    ("Timesheet", "fridays at 16:30", 7 * DAY, 0, "Send the timesheet", ["--notify"], []),
]  # fmt: skip


def configure(rota, model):
    rota.configure_table("defaults", provider="local", model="large")
    rota.configure_table("providers.local", kind="openai-chat", base_url=f"{model.url}/v1")
    prices = {"input_usd_per_mtok": 30, "output_usd_per_mtok": 150}
    rota.configure_table("providers.local.models.large", max_output_tokens=1024, **prices)
    server = ["-P", str(ROOT / "interop/harness/shop_server.py")]
    rota.configure_table(
        "mcp_servers.shop", command=sys.executable, args=server, read_tools=["list_*"]
    )
    rota.configure_table("channels.team", kind="webhook", url=f"{model.url}/unused")
    rota.configure_table("budget", day_usd=10)


def add_a_month(rota, plans):
    chance, now, runs, days = random.Random(7), time.time(), [], []
    for (name, _, period, cost, *_), plan in zip(PLANS, plans, strict=True):
        due = datetime.fromisoformat(plan["next_due_at"]).timestamp()
        while (due := due - period) > now - 30 * DAY:
            odds = [94, 3 * (due < now - DAY), 3]
            [status] = chance.choices(["succeeded", "failed", "skipped"], odds)
            runs.append((due, plan["plan_id"], name, status, cost * chance.uniform(0.6, 1.4)))
        for day in range(30 if cost else 0):
            spent = cost * DAY / period * chance.uniform(0.5, 1.3) * (1 - day / 70)
            days.append(spending(plan["plan_id"], "local/large", now - day * DAY, spent))
    today = days[0]["day"]
    with database(rota) as db:
        rows = (
            finished_run(seq, plan, name, due, status, cost)
            for seq, (due, plan, name, status, cost) in enumerate(sorted(runs), 1)
        )
        db.insert("runs", rows)
        db.insert("spending", days)
        spent = sum(day["cost"] for day in days if day["day"] == today)
        db.insert("accounts", [{"account": "instance", "day": today, "spent": spent}])


def run(rota, name):
    run_id = rota.json("run", name)["run_id"]
    busy = ("queued", "running")
    wait_for(name, lambda: rota.json("runs", name)["runs"][0]["status"] not in busy)
    return f"/runs/{run_id}"


def shoot(page, name):
    for screen, (width, height) in SCREENS.items():
        # As tall as the page, so that what is fixed to the window's edge is at the picture's.
        page.set_viewport_size({"width": width, "height": height})
        size = page.evaluate("[document.body.scrollWidth, document.documentElement.scrollHeight]")
        page.set_viewport_size({"width": width, "height": size[1]})
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            path = provided("SHOTS") / f"{name}-{screen}-{scheme}.png"
            page.screenshot(path=path, animations="disabled")
        assert size[0] <= width, f"{name} is too wide for a {screen}"


def test_every_page_fits_every_screen(rota, model):
    configure(rota, model)
    daemon = rota.serve()
    lists = {"home": "/"} | {name: f"/{name}" for name in ("plans", "runs", "inbox", "usage")}
    with browse(rota) as page:
        # The checkout's styles, so that changing them needs no build.
        sheets = [(ASSETS / f"{name}.css").read_text() for name in ("base", "parts", "pages")]
        page.route(
            "**/app.css*", lambda it: it.fulfill(body="".join(sheets), content_type="text/css")
        )

        root = rota.url

        def visit(name, path):
            page.goto(root + path)
            shoot(page, name)

        visit("signed-out", "/")
        root = sign_in(page, rota)
        for name, path in lists.items():
            visit(f"empty-{name}", path)
        visit("not-found", "/runs/missing")
        visit("new-plan", "/plans/new")
        page.get_by_label("Instructions").fill("Summarise yesterday's commits")
        page.get_by_label("When").fill("weekdays at 25:00")
        page.get_by_label("Model").fill("huge")
        page.get_by_role("button", name="Create plan").click()
        page.get_by_text("Caps, retries and checks").click()
        shoot(page, "new-plan-refused")
        page.goto("about:blank")

        plans = []
        for name, when, _, _, instructions, flags, replies in PLANS:
            plans.append(rota.json("add", when, instructions, "--name", name, *flags)["plan"])
            model.on(instructions, *replies)
        rota.json("pause", "Dependency audit")
        daemon.stop()
        add_a_month(rota, plans)
        rota.serve()
        root = sign_in(page, rota)
        runs = {
            "run-script": run(rota, "Check the storefront"),
            "run-failed": run(rota, "Database backup"),
            "run-short": run(rota, "Triage support mail"),
            "run": run(rota, "Pull request digest"),
            "run-approval": run(rota, "Merge approved changes"),
            "run-in-doubt": run(rota, "Send invoices"),
        }
        digest = f"/plans/{plans[0]['plan_id']}"
        for name, path in (lists | runs | {"plan": digest, "edit-plan": f"{digest}/edit"}).items():
            visit(name, path)
        visit("run-question", run(rota, "Restock filters"))
        page.goto(root + digest)
        page.get_by_role("button", name="Delete plan…").click()
        shoot(page, "delete-plan")
