"""The receiving end of a webhook channel."""

from queue import Queue

from harness.loopback import HttpRequest, HttpResponse, LoopbackServer
from harness.user import PATIENCE_SECONDS


class WebhookReceiver(LoopbackServer):
    def __init__(self) -> None:
        self.refusals_left = 0
        self._arrived: Queue[HttpRequest] = Queue()

    def respond(self, request: HttpRequest) -> HttpResponse:
        refuse = self.refusals_left > 0
        self.refusals_left -= refuse
        self._arrived.put(request)
        return HttpResponse(503 if refuse else 204)

    def next(self) -> HttpRequest:
        return self._arrived.get(timeout=PATIENCE_SECONDS)

    def is_drained(self) -> bool:
        return self._arrived.empty()
