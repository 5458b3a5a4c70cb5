"""The official conformance scenarios that apply to a server with only its own tools."""

import json

import pytest

from harness.bearer_proxy import BearerProxy
from harness.user import provided

# In 2025, server-sse-multiple-streams checks nothing without a session, and rota keeps none.
SCENARIOS = {
    "2025-06-18": ["server-initialize", "ping", "tools-list"],
    "2025-11-25": ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"],
    "2026-07-28": [
        "server-stateless",
        "caching",
        "http-header-validation",
        "tools-list",
        "dns-rebinding-protection",
        "server-sse-multiple-streams",
    ],
}

# These need the suite's own diagnostic tools, or prompts or resources. rota has none of them.
NEED_FIXTURES = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
}

# This one sends a loopback Origin and wants it let in. rota refuses every Origin.
ACCEPTS_LOCAL_ORIGIN = "localhost-host-valid-accepted"


@pytest.mark.parametrize(
    ("version", "scenario"),
    [(version, scenario) for version, scenarios in SCENARIOS.items() for scenario in scenarios],
)
def test_scenario_passes(rota, user, version, scenario):
    rota.serve()
    results = user.root / "results"
    with BearerProxy(rota.url, rota.token()) as proxy:
        suite = [provided("SERVERS") / "conformance", "server", "--url", f"{proxy.url}/mcp"]
        options = ["--spec-version", version, "--scenario", scenario, "--output-dir", results]
        user.run([*suite, *options], check=False)

    [report] = results.glob("*/checks.json")
    checks = [check for check in json.loads(report.read_text()) if check["id"] not in NEED_FIXTURES]
    faults = [check for check in checks if check["status"] in {"FAILURE", "WARNING"}]
    failures = {check["id"]: check.get("errorMessage") for check in faults}
    if scenario == "dns-rebinding-protection":
        assert "403" in failures.pop(ACCEPTS_LOCAL_ORIGIN)
    assert failures == {}
    assert any(check["status"] == "SUCCESS" for check in checks)
