"""Servers borrow the run's model: by a request in 2025, and inside a result in 2026."""

import pytest

from harness.model import Call, Say
from harness.model.conversation import INPUT_TOKENS, Message
from harness.servers import add_everything, add_model, add_python

each_transport = pytest.mark.parametrize("transport", ["stdio", "http"])


@pytest.fixture(autouse=True)
def scripted_provider(rota, model):
    add_model(rota, model.url)


def run_calling(rota, model, call):
    model.on("Do the work", call, lambda prompt: Say(prompt.results[-1]))
    rota.serve()
    return rota.run_once("Do the work", "--permission", "auto")


@each_transport
def test_the_everything_server_samples_at_the_runs_expense(rota, model, transport):
    add_everything(rota, transport, sampling=True)
    model.on("Name a colour", Say("Vermilion"))
    call = Call("everything__trigger-sampling-request", {"prompt": "Name a colour"})
    run = run_calling(rota, model, call)

    assert "LLM sampling result" in run["output"]
    assert "Vermilion" in run["output"]
    _, sampled, _ = model.prompts
    assert sampled.messages[0] == Message("system", "You are a helpful test server.")
    assert sampled.tools == {}
    assert run["usage"]["input_tokens"] == 3 * INPUT_TOKENS


def test_a_server_is_not_told_of_sampling_unless_it_may_sample(rota, model):
    add_everything(rota, "stdio")
    run_calling(rota, model, Call("everything__echo", {"message": "hello"}))

    assert "everything__echo" in model.prompts[0].tools
    assert "everything__trigger-sampling-request" not in model.prompts[0].tools


@each_transport
def test_a_2026_server_samples(rota, model, transport):
    add_python(rota, transport, sampling=True)
    model.on("Say hello", Say("Ahoy"))
    run = run_calling(rota, model, Call("python__sample", {}))

    assert "sampled: Ahoy" in run["output"]
    _, sampled, _ = model.prompts
    assert sampled.messages == [Message("system", "Be brief"), Message("user", "Say hello")]
    assert run["usage"]["input_tokens"] == 3 * INPUT_TOKENS


@each_transport
def test_a_2026_server_samples_with_its_own_tools(rota, model, transport):
    add_python(rota, transport, sampling=True)
    model.on("weather in Oslo", Call("weather", {"city": "Oslo"}))
    run = run_calling(rota, model, Call("python__sample_with_tools", {}))

    assert "called: weather({'city': 'Oslo'})" in run["output"]
    _, sampled, _ = model.prompts
    assert list(sampled.tools) == ["weather"]
