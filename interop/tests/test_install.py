"""What `cargo install` gives does the main job, with the checkout out of its sight."""

import json
from pathlib import Path

import pytest

from harness.model import Call, Say
from harness.rota import Rota
from harness.servers import add_everything, add_model
from harness.user import provided

CHECKOUT = Path(__file__).parents[2]
HIDE_CHECKOUT = [
    "unshare",
    "--mount",
    "sh",
    "-c",
    'mount -t tmpfs none "$0" && exec "$@"',
    CHECKOUT,
]


@pytest.fixture(params=["path", "git"])
def rota(request, user):
    programs = provided("INSTALLED") / request.param / "bin"
    assert [program.name for program in programs.iterdir()] == ["rota"]
    rota = Rota(user, [*HIDE_CHECKOUT, programs / "rota"])
    yield rota
    rota.close()


def test_a_first_command_starts_the_daemon_and_runs_a_script(rota):
    assert rota.run_once("echo $((6 * 7))", "--script")["output"].strip() == "42"


@pytest.mark.anyio
async def test_a_plan_made_over_mcp_calls_a_tool_and_is_delivered(rota, model, receiver):
    add_model(rota, model.url)
    add_everything(rota, "stdio", read_tools=["get-sum"])
    rota.configure_table("channels.team", kind="webhook", url=receiver.url)
    call = Call("everything__get-sum", {"a": 1234, "b": 4321})
    model.on("Add them", call, lambda prompt: Say(prompt.results[-1]))
    rota.serve()

    plan = {"name": "Sum", "when": "in 2 seconds", "instructions": "Add them", "deliver": ["team"]}
    async with rota.client("stdio") as client:
        created = await client.call_tool(
            "cron_manage", {"mode": "create", "request_id": "a"} | plan
        )
    assert not created.is_error, created

    assert "5555" in json.loads(receiver.next().body)["run"]["output"]
    assert "5555" in rota.text("inbox")
