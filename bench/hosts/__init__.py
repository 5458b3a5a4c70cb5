"""What runs inside a peer that is a Python library. It imports little, since it is measured."""

import contextlib
import http.client
import sys
from collections.abc import Callable

# The sink's.
ADDRESS = ("127.0.0.1", 8099)


def serve(create: Callable[[str, float], object]) -> None:
    """Creates a plan for each line of input."""
    print("ok", flush=True)
    for line in sys.stdin:
        name, due = line.split()
        create(name, float(due))
        print("ok", flush=True)


def post(name: str) -> None:
    with contextlib.closing(http.client.HTTPConnection(*ADDRESS, timeout=10)) as connection:
        connection.request("POST", "/", name.encode())
        connection.getresponse().read()
