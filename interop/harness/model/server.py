"""Chooses the script's next step, and streams it in the API that asked."""

import json
from collections.abc import Callable, Iterator
from typing import Protocol
from urllib.parse import urlsplit

from harness import Json
from harness.loopback import HttpRequest, HttpResponse, LoopbackServer
from harness.model import anthropic, gemini, openai_chat, openai_responses
from harness.model.conversation import Prompt, Reply

Step = Reply | Callable[[Prompt], Reply]


class ApiError(Exception):
    """Raised by a step, to have the API refuse the request. `fields` replace the usual ones."""

    def __init__(
        self, status: int, message: str, headers: dict[str, str] | None = None, **fields: object
    ) -> None:
        self.status, self.message = status, message
        self.headers, self.fields = headers or {}, fields


class Api(Protocol):
    def read(self, body: Json) -> Prompt: ...
    def stream(self, prompt: Prompt, reply: Reply) -> Iterator[Json | str]: ...


APIS_BY_PATH_END: dict[str, Api] = {
    "/v1/chat/completions": openai_chat,
    "/v1/responses": openai_responses,
    "/v1/messages": anthropic,
    ":streamGenerateContent": gemini,
}


class ScriptedModel(LoopbackServer):
    def __init__(self) -> None:
        self.prompts: list[Prompt] = []
        self.faults: list[Exception] = []
        self._scripts: dict[str, tuple[Step, ...]] = {}

    def on(self, cue: str, *steps: Step) -> None:
        self._scripts[cue] = steps

    def respond(self, request: HttpRequest) -> HttpResponse:
        path = urlsplit(request.path).path
        api = next((api for end, api in APIS_BY_PATH_END.items() if path.endswith(end)), None)
        if api is None or request.method != "POST":
            return refusal(ApiError(404, "the scripted model has no such route"))
        try:
            prompt = api.read(json.loads(request.body))
            self.prompts.append(prompt)
            events = [encode(event) for event in api.stream(prompt, self._next_reply(prompt))]
        except ApiError as error:
            return refusal(error)
        except Exception as fault:
            # This is not the test's thread. Clients do not retry a 400, so the test ends soon.
            self.faults.append(fault)
            return refusal(ApiError(400, f"the script failed: {fault!r}"))
        return HttpResponse(200, [("content-type", "text/event-stream")], events)

    def _next_reply(self, prompt: Prompt) -> Reply:
        taken = 0
        for message in reversed(prompt.messages):
            taken += message.role == "result"
            for cue, steps in self._scripts.items():
                if message.role == "user" and cue in message.text:
                    step = steps[taken]
                    return step(prompt) if callable(step) else step
        raise LookupError(f"no script's cue is in {prompt.messages}")


def encode(event: Json | str) -> bytes:
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def refusal(error: ApiError) -> HttpResponse:
    kind = "authentication_error" if error.status == 401 else "invalid_request_error"
    fields = {"message": error.message} | (error.fields or {"type": kind, "code": error.status})
    body = json.dumps({"type": "error", "error": fields}).encode()
    headers = [("content-type", "application/json"), *error.headers.items()]
    return HttpResponse(error.status, headers, [body])
