"""Gives a stopped daemon a past, faster than running it would."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import chain

from harness import Json
from harness.rota import Rota


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        connection.row_factory = sqlite3.Row

    def rows(self, table: str) -> list[Json]:
        return [dict(row) for row in self.connection.execute(f"SELECT * FROM {table}")]

    def insert(self, table: str, rows: Iterable[Json]) -> None:
        """A column that must have a value, and that the rows do not name, gets zero."""
        rows = iter(rows)
        first = next(rows)
        columns = self.connection.execute(f"PRAGMA table_info({table})")
        values = {it["name"]: "0" for it in columns if it["notnull"] and not it["dflt_value"]}
        values |= {name: f":{name}" for name in first}
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join(values.values())})"
        self.connection.executemany(sql, chain([first], rows))


@contextmanager
def database(rota: Rota) -> Iterator[Database]:
    with closing(sqlite3.connect(rota.home / "store.db")) as connection, connection:
        connection.execute("PRAGMA cache_size = -400000")
        yield Database(connection)


def finished_run(seq: int, plan_id: str, name: str, due: float, status: str, cost: float) -> Json:
    at = int(due * 1e6)
    return {
        "seq": seq,
        "run_id": f"{seq * 0x9E3779B97F4A7C15 % 2**64:016x}",
        "plan_id": plan_id,
        "plan_name": name,
        "plan_revision": 1,
        "project": "default",
        "triggered_by": "scheduled",
        "due_at": at,
        "started_at": at,
        "finished_at": at + 2_000_000 + seq * 7_919_000 % 40_000_000,
        "status": status,
        "cost": int(cost * 1e9),
        "error": "The provider did not answer in time." if status == "failed" else None,
    }


def spending(plan_id: str, model: str, at: float, cost: float) -> Json:
    return {
        "day": datetime.fromtimestamp(at, UTC).date().isoformat(),
        "plan_id": plan_id,
        "model": model,
        "calls": 1 + int(cost * 40),
        "input_tokens": int(cost * 210_000),
        "output_tokens": int(cost * 24_000),
        "cost": int(cost * 1e9),
    }
