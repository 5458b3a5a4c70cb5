"""A model that follows a script, behind the OpenAI, Anthropic and Gemini APIs.

    model.on("Add them", Call("math__add", {"a": 1, "b": 2}), lambda seen: Say(seen.results[-1]))

When a user's message holds the cue, the model takes one step for each tool result that follows
it. The step depends on the request alone, so a client may retry or resume.
"""

from harness.model.conversation import Call, Prompt, Reply, RunCode, Say, SearchTools, Tool
from harness.model.server import ApiError, ScriptedModel, Step

__all__ = [
    "ApiError",
    "Call",
    "Prompt",
    "Reply",
    "RunCode",
    "Say",
    "ScriptedModel",
    "SearchTools",
    "Step",
    "Tool",
]
