"""OpenAI's Chat Completions API."""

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

ROLES: Json = {"developer": "system", "tool": "result"}


def read(body: Json) -> Prompt:
    messages = [
        Message(ROLES.get(message["role"], message["role"]), text_of(message.get("content")))
        for message in body["messages"]
    ]
    functions = [tool["function"] for tool in body.get("tools", [])]
    tools = [Tool(it["name"], it.get("description", ""), it["parameters"]) for it in functions]
    return Prompt(messages, {tool.name: tool for tool in tools}, body)


def stream(prompt: Prompt, reply: Reply) -> Iterator[Json | str]:
    delta: Json
    match reply:
        case Say(text):
            delta, reason = {"content": text}, "stop"
        case Call(tool, arguments):
            function = {"name": tool, "arguments": json.dumps(arguments)}
            call = {"index": 0, "id": new_id("call"), "type": "function", "function": function}
            delta, reason = {"tool_calls": [call]}, "tool_calls"
        case _:
            raise ValueError(f"Chat Completions cannot carry {reply}")
    chunk = {"id": new_id("chat"), "object": "chat.completion.chunk", "model": prompt.body["model"]}
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    yield chunk | {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
    yield chunk | {"choices": [], "usage": usage}
    yield "[DONE]"
