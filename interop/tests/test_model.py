"""A real model under llama-server calls a tool of a real MCP server."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harness.loopback import free_port
from harness.servers import APIS, add_everything
from harness.user import User, provided, wait_for

LOCAL_MODEL = Path(__file__).parents[2] / "scripts" / "local-model"

# The tiny model is dependable only with one tool on offer.
PLAN = {
    "name": "Sum",
    "instructions": "What is the sum of 1234 and 4321?",
    "tools": ["everything__get-sum", "!rota__finish", "!rota__remember"],
}
TOOL_RESULT = "The sum of 1234 and 4321 is 5555."


@pytest.fixture(scope="module")
def model_config(tmp_path_factory):
    """The lines that scripts/local-model tells its user to add."""
    user = User(tmp_path_factory.mktemp("llama"))
    command = [LOCAL_MODEL, "--port", str(free_port()), "HuggingFaceTB/SmolLM2-135M-Instruct"]
    cache, path = str(provided("CACHE")), str(provided("USER_PATH"))
    server = user.start("local-model", command, ROTA_CACHE=cache, PATH=path)
    lines = re.compile(r"^\[defaults\].*^# Leave this running", re.DOTALL | re.MULTILINE)
    yield server.wait_for("the model", lambda: lines.search(server.output()))[0]
    user.close()


def journal(rota, run_id):
    return json.dumps(rota.json("log", run_id))


@pytest.mark.anyio
async def test_a_plan_outlives_sigkill_fires_once_and_is_delivered(rota, receiver, model_config):
    rota.configure(model_config)
    rota.configure_table("channels.team", kind="webhook", url=receiver.url)
    add_everything(rota, "stdio", read_tools=["get-sum"])
    daemon = rota.serve()

    async with rota.client("stdio") as client:
        due = datetime.now(UTC) + timedelta(seconds=10)
        schedule = {"kind": "once", "at": due.isoformat(timespec="seconds")}
        create = {"mode": "create", "request_id": "sum", "schedule": schedule, "deliver": ["team"]}
        created = await client.call_tool("cron_manage", create | PLAN)
        daemon.kill()
    assert not created.is_error, created
    assert rota.json("runs")["runs"] == [], "the plan fired before the daemon was killed"
    plan_id = created.structured_content["plan"]["plan_id"]
    daemon = rota.serve()

    run = json.loads(receiver.next().body)["run"]
    assert (run["plan_id"], run["trigger"], run["status"]) == (plan_id, "scheduled", "succeeded")
    assert TOOL_RESULT in journal(rota, run["run_id"])
    assert "5555" in run["output"]
    assert "5555" in rota.text("inbox")

    # A slot that was not recorded as taken would fire again now, ahead of the later plan.
    wait_for("the delivery's record", lambda: '"sent"' in journal(rota, run["run_id"]))
    daemon.kill()
    rota.serve()
    rota.run_once("A later plan", "--notify")
    assert [it["run_id"] for it in rota.json("runs", plan_id)["runs"]] == [run["run_id"]]
    assert rota.json("show", plan_id)["plan"]["ended"]
    assert receiver.is_drained()


@pytest.mark.parametrize("api", APIS)
def test_each_api_makes_a_real_tool_call(rota, model_config, api):
    assert 'kind = "openai-chat"' in model_config
    rota.configure(model_config.replace("openai-chat", api))
    add_everything(rota, "stdio", read_tools=["get-sum"])
    rota.serve()

    tools = [word for tool in PLAN["tools"] for word in ("--tools", tool)]
    run = rota.run_once(PLAN["instructions"], *tools)
    assert TOOL_RESULT in journal(rota, run["run_id"])
    assert "5555" in run["output"]
    assert run["usage"]["input_tokens"] > 0
    assert run["usage"]["output_tokens"] > 0
