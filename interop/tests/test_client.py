"""The official Python client manages plans, on both transports and in both protocol eras."""

import json

import pytest
from mcp import MCPError

from harness.user import wait_for

pytestmark = pytest.mark.anyio

VERSIONS = {"auto": "2026-07-28", "legacy": "2025-11-25"}
REMINDER = {"name": "Stand-up", "run_as": "notify", "instructions": "Grüße: stand up"}


@pytest.fixture(params=["stdio", "http"])
def transport(request, rota):
    # On stdio, the first change starts the daemon.
    if request.param == "http":
        rota.serve()
    return request.param


@pytest.fixture(params=VERSIONS)
async def client(request, rota, transport):
    async with rota.client(transport, request.param) as client:
        assert client.protocol_version == VERSIONS[request.param]
        yield client


async def manage(client, mode, *, ok=True, tool="cron_manage", **arguments):
    result = await client.call_tool(tool, {"mode": mode, **arguments})
    reply = result.structured_content
    assert json.loads(result.content[0].text) == reply
    assert (reply["ok"], result.is_error) == (ok, not ok), reply
    return reply


async def test_a_plan_is_created_changed_run_and_deleted(client, rota):
    create = {"request_id": "create", "when": "weekdays at 09:00", "enabled": True, **REMINDER}
    created = await manage(client, "create", **create)
    plan_id = created["plan"]["plan_id"]
    assert created["plan"]["schedule_text"] == "weekdays at 09:00 (Europe/Berlin)"

    again = await manage(client, "create", **create)
    assert (again["replayed"], again["plan"]["plan_id"]) == (True, plan_id)
    listed = await manage(client, "list", tool="cron_view")
    assert [plan["plan_id"] for plan in listed["plans"]] == [plan_id]

    change = {"plan_id": plan_id, "expected_revision": 1, "name": "Renamed"}
    await manage(client, "update", request_id="rename", **change)
    stale = await manage(client, "update", ok=False, request_id="stale", **change)
    assert stale["error"]["code"] == "revision_conflict"
    assert rota.json("show", plan_id)["plan"]["name"] == "Renamed"

    current = {"plan_id": plan_id, "expected_revision": 2}
    receipt = await manage(client, "run_now", request_id="run", **current)
    wait_for("the result", lambda: rota.json("inbox")["items"])
    run = (await manage(client, "view_run", run_id=receipt["run_id"]))["run"]
    assert (run["status"], run["output"]) == ("succeeded", REMINDER["instructions"])

    await manage(client, "delete", request_id="delete", **current)
    assert (await manage(client, "list"))["plans"] == []


async def test_only_the_reading_tool_is_marked_read_only(client):
    tools = (await client.list_tools()).tools
    read_only = {tool.name: bool(tool.annotations.read_only_hint) for tool in tools}
    assert read_only == {"cron_manage": False, "cron_view": True}


async def test_a_bad_argument_is_a_result_and_an_unknown_tool_a_protocol_error(client):
    schedule = {"kind": "daily", "at": "25:61"}
    refused = await manage(
        client, "create", ok=False, request_id="a", schedule=schedule, **REMINDER
    )
    assert [fault["field"] for fault in refused["error"]["fields"]] == ["schedule.at"]
    assert (await manage(client, "list"))["plans"] == []

    with pytest.raises(MCPError) as raised:
        await client.call_tool("cron_mangle", {})
    assert raised.value.code == -32602
