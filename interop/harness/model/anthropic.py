"""Anthropic's Messages API."""

import json
from collections.abc import Iterator

from harness import Json
from harness.model.conversation import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Call,
    Message,
    Prompt,
    Reply,
    Say,
    Tool,
    new_id,
    text_of,
)


def read(body: Json) -> Prompt:
    messages = [Message("system", text_of(body.get("system")))]
    for message in body["messages"]:
        content = message["content"]
        for block in [] if isinstance(content, str) else content:
            if block["type"] == "tool_result":
                messages.append(Message("result", text_of(block.get("content"))))
        messages.append(Message(message["role"], text_of(content)))
    tools = [
        Tool(tool["name"], tool.get("description", ""), tool.get("input_schema", {}))
        for tool in body.get("tools", [])
    ]
    return Prompt(messages, {tool.name: tool for tool in tools}, body)


def stream(prompt: Prompt, reply: Reply) -> Iterator[Json]:
    block: Json
    match reply:
        case Say(text):
            block = {"type": "text", "text": ""}
            delta, reason = {"type": "text_delta", "text": text}, "end_turn"
        case Call(tool, arguments):
            block = {"type": "tool_use", "id": new_id("toolu"), "name": tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
            reason = "tool_use"
        case _:
            raise ValueError(f"the Messages API cannot carry {reply}")
    message = {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": prompt.body["model"],
        "content": [],
        "stop_reason": None,
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1},
    }
    usage = {"output_tokens": OUTPUT_TOKENS}
    yield {"type": "message_start", "message": message}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}
