"""Adds a bearer token for a client that cannot send one."""

from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

from harness.loopback import HttpRequest, HttpResponse, LoopbackServer
from harness.user import PATIENCE_SECONDS

HOP_HEADERS = {"connection", "keep-alive", "transfer-encoding"}


class BearerProxy(LoopbackServer):
    """Every other header passes as it came, Host and Origin too: the server must judge them."""

    def __init__(self, target: str, token: str) -> None:
        self._target = urlsplit(target).netloc
        self._authorization = ("Authorization", f"Bearer {token}")

    def respond(self, request: HttpRequest) -> HttpResponse:
        upstream = HTTPConnection(self._target, timeout=PATIENCE_SECONDS)
        upstream.putrequest(request.method, request.path, skip_host=True, skip_accept_encoding=True)
        for name, value in [*end_to_end(request.headers), self._authorization]:
            upstream.putheader(name, value)
        upstream.endheaders(request.body)
        response = upstream.getresponse()

        def chunks() -> Iterator[bytes]:
            with closing(upstream):
                yield from iter(response.read1, b"")

        return HttpResponse(response.status, end_to_end(response.getheaders()), chunks())


def end_to_end(headers: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers if name.lower() not in HOP_HEADERS]
