"""Temporal's worker: a workflow that posts from a local activity."""

import asyncio
from datetime import timedelta

from temporalio import activity, client, worker, workflow

from bench.hosts import post

HOST, PORT = "127.0.0.1", 7233


@activity.defn
async def step(name: str) -> None:
    await asyncio.to_thread(post, name)


@workflow.defn
class Fire:
    @workflow.run
    async def run(self, name: str) -> None:
        limit = timedelta(seconds=10)
        await workflow.execute_local_activity(step, name, start_to_close_timeout=limit)


async def work() -> None:
    async with worker.Worker(
        await client.Client.connect(f"{HOST}:{PORT}"),
        task_queue="plans",
        workflows=[Fire],
        activities=[step],
        workflow_runner=worker.UnsandboxedWorkflowRunner(),
    ):
        print("ok", flush=True)
        await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(work())
