"""APScheduler: date-trigger jobs in the SQLAlchemy store."""

import sqlite3
from datetime import UTC, datetime

import sqlalchemy
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler

from bench.hosts import post, serve


def sync_each_commit(connection: sqlite3.Connection, _record: object) -> None:
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")


def create(name: str, due: float) -> None:
    scheduler.add_job(post, "date", run_date=datetime.fromtimestamp(due, UTC), args=[name], id=name)


engine = sqlalchemy.create_engine("sqlite:///store.db")
sqlalchemy.event.listen(engine, "connect", sync_each_commit)
scheduler = BackgroundScheduler(
    jobstores={"default": SQLAlchemyJobStore(engine=engine)},
    executors={"default": ThreadPoolExecutor(10)},
    # The default drops jobs that are over a second late.
    job_defaults={"misfire_grace_time": None},
    timezone=UTC,
)
scheduler.start()
serve(create)
