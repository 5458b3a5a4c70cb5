"""An MCP server for an imaginary shop, so that screenshots have something to show."""

import os
from typing import Annotated

from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import BaseModel, Field

server = MCPServer("shop")


class Order(BaseModel):
    boxes: int = Field(description="Each holds 50 filters")
    express: bool


def ask_how_many() -> Elicit[Order]:
    return Elicit("How many boxes should I order?", Order)


@server.tool()
def list_pull_requests(repository: str, state: str) -> str:
    return "#412 Retry failed webhooks (approved)\n#415 Bump tokio\n#418 New checkout page (draft)"


@server.tool()
def list_checks(number: int) -> str:
    return "build: passed\ntests: passed (1,204)\nlint: passed"


@server.tool()
def merge_pull_request(number: int, method: str) -> str:
    return f"Merged #{number}"


@server.tool()
def send_invoice(customer: str, amount_eur: int) -> str:
    """Dies before it answers, which leaves the call in doubt."""
    os._exit(1)


@server.tool()
def restock(order: Annotated[Order, Resolve(ask_how_many)]) -> str:
    return f"Ordered {order.boxes}"


if __name__ == "__main__":
    server.run("stdio")
