"""An MCP server on the Python SDK (`mcp` 2.4), which shares no code with rota's client.

With no argument it serves standard streams; with a port, HTTP on loopback at /mcp.
"""

import sys
from typing import Annotated

from mcp.server.mcpserver import Context, MCPServer, Resolve, Sample
from mcp_types import (
    CreateMessageResult,
    CreateMessageResultWithTools,
    SamplingMessage,
    TextContent,
    Tool,
    ToolChoice,
    ToolUseContent,
)
from pydantic import BaseModel, Field

server = MCPServer("python-counterpart")


class Sum(BaseModel):
    total: int


def prompt(text: str) -> list[SamplingMessage]:
    return [SamplingMessage(role="user", content=TextContent(type="text", text=text))]


def ask_model() -> Sample:
    return Sample(prompt("Say hello"), max_tokens=50, system_prompt="Be brief")


def ask_model_with_tools() -> Sample:
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    return Sample(
        prompt("What is the weather in Oslo?"),
        max_tokens=50,
        tools=[Tool(name="weather", description="Today's weather", input_schema=schema)],
        tool_choice=ToolChoice(mode="required"),
    )


def text_of(reply: CreateMessageResult) -> str:
    return reply.content.text if isinstance(reply.content, TextContent) else ""


@server.tool()
def protocol(context: Context) -> str:
    """Says which revision of the protocol the client speaks."""
    return str(context.protocol_version)


@server.tool()
def add(a: int, b: int) -> Sum:
    """Returns a structured result."""
    return Sum(total=a + b)


@server.tool()
def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """Over HTTP, is refused unless its argument also comes as a header."""
    return f"in {region}"


@server.tool()
def sample(reply: Annotated[CreateMessageResult, Resolve(ask_model)]) -> str:
    """Asks for a model's reply."""
    return f"sampled: {text_of(reply)}"


@server.tool()
def sample_with_tools(
    reply: Annotated[CreateMessageResultWithTools, Resolve(ask_model_with_tools)],
) -> str:
    """Asks a model to call a tool, and says which it called."""
    blocks = reply.content if isinstance(reply.content, list) else [reply.content]
    calls = [f"{it.name}({it.input})" for it in blocks if isinstance(it, ToolUseContent)]
    return f"called: {', '.join(calls)}"


if __name__ == "__main__":
    if len(sys.argv) > 1:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run("stdio")
