"""Google's Gemini API."""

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
    text_of,
)


def read(body: Json) -> Prompt:
    messages = [Message("system", text_of(body.get("systemInstruction", {}).get("parts")))]
    for content in body["contents"]:
        for part in content["parts"]:
            if "functionResponse" in part:
                response = part["functionResponse"]["response"]
                messages.append(Message("result", response.get("output") or json.dumps(response)))
        text = text_of(content["parts"])
        messages.append(Message("user" if content["role"] == "user" else "assistant", text))
    tools = [
        Tool(it["name"], it.get("description", ""), it.get("parametersJsonSchema", {}))
        for group in body.get("tools", [])
        for it in group.get("functionDeclarations", [])
    ]
    return Prompt(messages, {tool.name: tool for tool in tools}, body)


def stream(prompt: Prompt, reply: Reply) -> Iterator[Json]:
    part: Json
    match reply:
        case Say(text):
            part = {"text": text}
        case Call(tool, arguments):
            part = {"functionCall": {"name": tool, "args": arguments}}
        case _:
            raise ValueError(f"the Gemini API cannot carry {reply}")
    yield {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }
