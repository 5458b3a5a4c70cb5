"""Temporal's development server and one worker. A plan is a schedule with one calendar match."""

import asyncio
import os
import socket
import time

from temporalio import client

from bench.hosts.temporal import HOST, PORT
from bench.peers import Library


class Adapter(Library):
    module = "temporal"
    plans = 500
    idle_plans = 2000
    whole_seconds = True

    def start(self) -> None:
        options = f"""
            --headless --ip {HOST} --port {PORT} --db-filename store.db --log-level error
            --sqlite-pragma journal_mode=WAL --sqlite-pragma synchronous=FULL
            --dynamic-config-value worker.schedulerNamespaceStartWorkflowRPS=10000
        """
        self.spawn(os.environ["TEMPORAL_BIN"], "server", "start-dev", *options.split(), pipes=False)
        while not is_listening():
            time.sleep(0.01)
        super().start()
        self.run = asyncio.new_event_loop().run_until_complete
        self.client = self.run(client.Client.connect(f"{HOST}:{PORT}"))

    def create(self, name: str, due: float) -> None:
        fields = ["year", "month", "day_of_month", "hour", "minute", "second"]
        ranges = ([client.ScheduleRange(value)] for value in time.gmtime(due))
        calendar = client.ScheduleCalendarSpec(**dict(zip(fields, ranges, strict=False)))
        action = client.ScheduleActionStartWorkflow("Fire", name, id=name, task_queue="plans")
        schedule = client.Schedule(action=action, spec=client.ScheduleSpec(calendars=[calendar]))
        self.run(self.client.create_schedule(name, schedule))


def is_listening() -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, PORT)) == 0
