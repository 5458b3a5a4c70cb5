"""Real coding agents on a scripted model, connected by `rota connect`, manage a plan."""

import json
import re

import pytest

from harness.agents import ClaudeCode, Codex, CodexInCodeMode, GeminiCli
from harness.model import Say

pytestmark = pytest.mark.anyio


def parameters(schema, prefix=""):
    """The path and description of every parameter, nested ones too."""
    for name, inner in schema.get("properties", {}).items():
        yield prefix + name, inner.get("description", "")
        yield from parameters(inner, f"{prefix}{name}.")


def lost_parameters(advertised, agent, prompt):
    """Those that the model was not shown, or was shown without their description."""
    if isinstance(agent, CodexInCodeMode):
        declaration = prompt.results[0]
        return [
            path
            for path, description in parameters(advertised)
            if not re.search(rf"\b{path.rpartition('.')[2]}\??: ", declaration)
            or description not in declaration
        ]
    shown = dict(parameters(prompt.tools[agent.tool_name("rota", "cron_manage")].schema))
    return [path for path, description in parameters(advertised) if shown.get(path) != description]


def reply_in(result):
    """Each agent wraps a tool's result in some text of its own."""
    reply, _ = json.JSONDecoder().raw_decode(result, result.index("{"))
    assert reply["ok"], reply
    return reply


@pytest.mark.parametrize("kind", [Codex, CodexInCodeMode, ClaudeCode, GeminiCli])
async def test_sees_every_parameter_and_manages_a_plan(kind, user, rota, model):
    user.run(["git", "init", "--quiet"])
    agent = kind(user, model.url)
    rota.text("connect", agent.program)
    async with rota.client("stdio") as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}

    def manage(mode, **arguments):
        return agent.call("rota", "cron_manage", {"mode": mode, **arguments})

    def update_the_listed_plan(prompt):
        [plan] = reply_in(prompt.results[-1])["plans"]
        target = {"plan_id": plan["plan_id"], "expected_revision": plan["revision"]}
        return manage("update", request_id="update", name="Renamed", **target)

    model.on(
        "Remind me on Fridays",
        *agent.discovery("rota", "cron_manage"),
        manage(
            "create",
            request_id="create",
            name="Timesheet",
            run_as="notify",
            instructions="Send the timesheet",
            schedule={"kind": "weekly", "at": "16:00", "weekdays": [4]},
            policy={"max_runs": 3},
        ),
        manage("list"),
        update_the_listed_plan,
        lambda prompt: Say(f"Now at revision {reply_in(prompt.results[-1])['plan']['revision']}"),
    )
    assert "Now at revision 2" in agent.ask("Remind me on Fridays")

    advertised = tools["cron_manage"].input_schema
    assert {"mode", "when", "schedule.kind"} <= dict(parameters(advertised)).keys()
    assert lost_parameters(advertised, agent, model.prompts[-1]) == []

    plan = rota.json("show", "Renamed")["plan"]
    assert (plan["instructions"], plan["policy"]["max_runs"]) == ("Send the timesheet", 3)
    assert (plan["schedule"]["at"], plan["schedule"]["weekdays"]) == ("16:00", [4])
