"""OpenAI's Responses API."""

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
    RunCode,
    Say,
    SearchTools,
    Tool,
    new_id,
    text_of,
)

ROLES: Json = {"developer": "system"}


def read(body: Json) -> Prompt:
    messages = [Message("system", body.get("instructions") or "")]
    offered = list(body.get("tools") or [])
    for item in body["input"]:
        # Tools may also arrive in the input, as they do in the result of a search.
        offered += item.get("tools", [])
        if item.get("type", "").endswith("_output"):
            messages.append(Message("result", text_of(item.get("output"))))
        elif "role" in item:
            role = ROLES.get(item["role"], item["role"])
            messages.append(Message(role, text_of(item.get("content"))))
    return Prompt(messages, {tool.name: tool for tool in flatten(offered)}, body)


def flatten(tools: list[Json], prefix: str = "") -> Iterator[Tool]:
    for tool in tools:
        name = prefix + (tool.get("name") or tool["type"])
        if tool["type"] == "namespace":
            yield from flatten(tool["tools"], f"{name}/")
        else:
            yield Tool(name, tool.get("description", ""), tool.get("parameters", {}))


def output_item(reply: Reply) -> Json:
    call = {"id": new_id("item"), "call_id": new_id("call"), "status": "completed"}
    match reply:
        case Say(text):
            content = [{"type": "output_text", "text": text, "annotations": []}]
            return {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}
        case Call(tool, arguments):
            namespace, _, name = tool.rpartition("/")
            item = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
            return call | item | ({"namespace": namespace} if namespace else {})
        case SearchTools(query):
            search = {"execution": "client", "arguments": {"query": query}}
            return {"type": "tool_search_call", **call, **search}
        case RunCode(source):
            return call | {"type": "custom_tool_call", "name": "exec", "input": source}


def stream(prompt: Prompt, reply: Reply) -> Iterator[Json]:
    response = {"id": new_id("resp"), "object": "response", "model": prompt.body["model"]}
    item = output_item(reply)
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    added = {"type": "response.output_item.added", "output_index": 0}
    yield {"type": "response.created", "response": response | {"status": "in_progress"}}
    if isinstance(reply, Say):
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        yield added | {"item": item | {"content": []}}
        yield {"type": "response.output_text.delta", "delta": reply.text, **place}
    else:
        yield added | {"item": item}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    completed = response | {"status": "completed", "output": [item], "usage": usage}
    yield {"type": "response.completed", "response": completed}
