"""What a model is asked and what it answers, whatever the API."""

from dataclasses import dataclass
from typing import Literal
from uuid import uuid4

from harness import Json

INPUT_TOKENS = 100
OUTPUT_TOKENS = 20


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "result"]
    text: str


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Json


@dataclass(frozen=True)
class Prompt:
    messages: list[Message]
    tools: dict[str, Tool]
    body: Json

    @property
    def results(self) -> list[str]:
        return [message.text for message in self.messages if message.role == "result"]


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Call:
    """A tool in a namespace of the Responses API is named `namespace/tool`."""

    tool: str
    arguments: Json


@dataclass(frozen=True)
class SearchTools:
    """Asks Codex for tools that it holds back."""

    query: str


@dataclass(frozen=True)
class RunCode:
    """JavaScript for Codex's code mode."""

    source: str


Reply = Say | Call | SearchTools | RunCode


def text_of(content: str | list[Json] | None) -> str:
    """Every API takes either text or a list of parts, of which some hold text."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or [] if "text" in part)


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid4().hex[:16]}"
