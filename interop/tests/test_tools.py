"""Runs on a scripted model use the tools of real MCP servers."""

import json

import pytest

from harness.model import Call, Say
from harness.servers import APIS, add_everything, add_filesystem, add_model, add_python
from harness.user import provided, wait_for

each_transport = pytest.mark.parametrize("transport", ["stdio", "http"])


def report(prompt):
    return Say(json.dumps(prompt.results))


def results_of(rota, model, *calls):
    """Makes the calls in one run, and returns their results as the model saw them."""
    model.on("Do the work", *calls, report)
    rota.serve()
    return json.loads(rota.run_once("Do the work", "--permission", "auto")["output"])


@pytest.fixture
def notes(user):
    folder = user.root / "notes"
    folder.mkdir()
    (folder / "todo.txt").write_text("water the ficus")
    return folder


@pytest.mark.parametrize("api", APIS)
def test_a_run_reads_and_writes_files(rota, model, notes, api):
    add_model(rota, model.url, api)
    add_filesystem(rota, notes)
    read, _ = results_of(
        rota,
        model,
        Call("files__read_text_file", {"path": str(notes / "todo.txt")}),
        Call("files__write_file", {"path": str(notes / "done.txt"), "content": "watered"}),
    )
    assert "water the ficus" in read
    assert (notes / "done.txt").read_text() == "watered"


def test_a_tools_own_error_goes_to_the_model(rota, model, notes):
    add_model(rota, model.url)
    add_filesystem(rota, notes)
    [result] = results_of(rota, model, Call("files__read_text_file", {"path": str(notes / "no")}))
    assert "ENOENT" in result


def test_a_write_waits_for_approval(rota, model, notes):
    add_model(rota, model.url)
    add_filesystem(rota, notes, read_tools=["read_*"])
    write = Call("files__write_file", {"path": str(notes / "done.txt"), "content": "watered"})
    model.on("Do the work", write, Say("Written"))
    rota.serve()
    rota.json("add", "now", "Do the work")

    def run_that_is(status):
        return next((run for run in rota.json("runs")["runs"] if run["status"] == status), None)

    run = wait_for("the run to wait", lambda: run_that_is("waiting"))
    assert run["reason"] == "approval"
    assert not (notes / "done.txt").exists()

    rota.json("approve", run["run_id"])
    wait_for("the run to end", lambda: run_that_is("succeeded"))
    assert (notes / "done.txt").read_text() == "watered"


@each_transport
def test_text_structured_and_image_results_reach_the_model(rota, model, transport):
    add_model(rota, model.url)
    add_everything(rota, transport)
    total, weather, _ = results_of(
        rota,
        model,
        Call("everything__get-sum", {"a": 17, "b": 25}),
        Call("everything__get-structured-content", {"location": "Chicago"}),
        Call("everything__get-tiny-image", {}),
    )
    assert "42" in total
    assert "humidity" in json.loads(weather)
    assert "data:image/png;base64,iVBOR" in json.dumps(model.prompts[-1].body)


@each_transport
def test_a_2026_server_is_called_in_its_own_protocol(rota, model, transport):
    add_model(rota, model.url)
    add_python(rota, transport)
    version, total, place = results_of(
        rota,
        model,
        Call("python__protocol", {}),
        Call("python__add", {"a": 17, "b": 25}),
        Call("python__locate", {"region": "north"}),
    )
    assert "2026-07-28" in version
    assert json.loads(total) == {"total": 42}
    assert "in north" in place


def test_a_server_of_the_deprecated_transport_is_recognised(rota):
    add_everything(rota, "sse")
    rota.serve()
    listed = rota.user.run([*rota.command, "tools", "--json"], check=False)
    [missing] = json.loads(listed)["missing_servers"]
    assert "deprecated HTTP+SSE transport" in missing["error"]


def test_a_first_run_waits_for_a_server_that_starts_slowly(rota, model, notes):
    add_model(rota, model.url)
    program = str(provided("SERVERS") / "mcp-server-filesystem")
    slowly = ["-c", 'sleep 22; exec "$0" "$1"', program, str(notes)]
    rota.configure_table("mcp_servers.files", command="sh", args=slowly)
    read = Call("files__read_text_file", {"path": str(notes / "todo.txt")})
    assert "water the ficus" in results_of(rota, model, read)[0]
