"""Real coding agents, each set up in a fresh home to use a scripted model."""

import json
from abc import ABC, abstractmethod
from pathlib import Path

from harness import Json
from harness.model import Call, Reply, RunCode, SearchTools
from harness.user import User, provided

DUMMY_KEY = "not-a-real-key"


class Agent(ABC):
    program: str
    # rota's name for it, and a model that it lists.
    provider: str
    model: str

    def __init__(self, user: User, model_url: str) -> None:
        self.user = user
        # `rota connect` finds the agent on PATH, where the suite's own copy must come first.
        user.env["PATH"] = f"{provided('AGENTS')}:{user.env['PATH']}"
        self.set_up(model_url)

    @abstractmethod
    def set_up(self, model_url: str) -> None: ...

    @abstractmethod
    def ask(self, prompt: str) -> str:
        """Runs one turn with nobody at the terminal, and returns the answer."""

    @abstractmethod
    def tool_name(self, server: str, tool: str) -> str: ...

    @abstractmethod
    def shell(self, command: str, *, full: bool = False) -> Reply:
        """Runs a command outside any sandbox. With `full` permission there is none to leave."""

    @abstractmethod
    def read(self, path: Path) -> Reply:
        """Reads a file in the way that needs no approval."""

    @abstractmethod
    def write(self, path: Path) -> Reply:
        """Writes a file in the way that needs no approval at `auto`."""

    @abstractmethod
    def allow_all_reading(self) -> None:
        """Gives it the user's own setting that lets it read any file, if it needs and has one."""

    def discovery(self, server: str, tool: str) -> list[Reply]:
        """What the model must do before it is shown an MCP tool."""
        return []

    def call(self, server: str, tool: str, arguments: Json) -> Reply:
        return Call(self.tool_name(server, tool), arguments)

    def _run(self, *arguments: str) -> str:
        return self.user.run([provided("AGENTS") / self.program, *arguments])

    def _write(self, name: str, text: str) -> None:
        path = self.user.home / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)


class Codex(Agent):
    program = provider = "codex"
    model = "gpt-5.5"

    def set_up(self, model_url: str) -> None:
        self.user.env["SCRIPTED_KEY"] = DUMMY_KEY
        lines = [
            'model_provider = "scripted"',
            "[analytics]",
            "enabled = false",
            "[features]",
            "plugins = false",
            "[model_providers.scripted]",
            'name = "scripted"',
            f'base_url = "{model_url}/v1"',
            'env_key = "SCRIPTED_KEY"',
            "request_max_retries = 1",
            "stream_max_retries = 1",
            f'[projects."{self.user.workdir}"]',
            'trust_level = "trusted"',
        ]
        self._write(".codex/config.toml", "\n".join(lines) + "\n")

    def ask(self, prompt: str) -> str:
        return self._run("exec", "--model", self.model, "--sandbox", "workspace-write", prompt)

    def resume(self, conversation: str, prompt: str) -> str:
        return self._run("exec", "--model", self.model, "resume", conversation, prompt)

    def shell(self, command: str, *, full: bool = False) -> Reply:
        leave = {"sandbox_permissions": "require_escalated", "justification": "It is needed"}
        return Call("exec_command", {"cmd": command} | ({} if full else leave))

    def read(self, path: Path) -> Reply:
        return Call("exec_command", {"cmd": f"cat {path}"})

    def write(self, path: Path) -> Reply:
        return Call("exec_command", {"cmd": f"mkdir -p {path.parent}; echo text > {path}"})

    def allow_all_reading(self) -> None:
        pass

    def tool_name(self, server: str, tool: str) -> str:
        return f"mcp__{server}/{tool}"

    def discovery(self, server: str, tool: str) -> list[Reply]:
        return [SearchTools(tool)]


class CodexInCodeMode(Codex):
    """Newer models get tools as TypeScript declarations, and call them from JavaScript."""

    model = "gpt-6.2-sol"

    def tool_name(self, server: str, tool: str) -> str:
        return f"mcp__{server}__{tool}"

    def discovery(self, server: str, tool: str) -> list[Reply]:
        name = json.dumps(self.tool_name(server, tool))
        return [RunCode(f"text(ALL_TOOLS.find(tool => tool.name === {name}).description)")]

    def call(self, server: str, tool: str, arguments: Json) -> Reply:
        call = f"tools.{self.tool_name(server, tool)}({json.dumps(arguments)})"
        return RunCode(f"text((await {call}).structuredContent)")


class ClaudeCode(Agent):
    program = "claude"
    provider = "claude-code"
    model = "claude-opus-5-6"

    def set_up(self, model_url: str) -> None:
        self.user.env |= {
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "1",
        }

    def ask(self, prompt: str) -> str:
        # The flag stands for the user's yes to "allow this tool?".
        return self._run("--print", prompt, "--allowedTools", "mcp__rota")

    def resume(self, conversation: str, prompt: str) -> str:
        return self._run("--print", prompt, "--resume", conversation)

    def shell(self, command: str, *, full: bool = False) -> Reply:
        return Call("Bash", {"command": command})

    def read(self, path: Path) -> Reply:
        return Call("Read", {"file_path": str(path)})

    def write(self, path: Path) -> Reply:
        return Call("Write", {"file_path": str(path), "content": "text"})

    def allow_all_reading(self) -> None:
        self.configure(permissions={"allow": ["Read"]})

    def configure(self, **settings: Json) -> None:
        self._write(".claude/settings.json", json.dumps(settings))

    def tool_name(self, server: str, tool: str) -> str:
        return f"mcp__{server}__{tool}"

    def discovery(self, server: str, tool: str) -> list[Reply]:
        return [Call("ToolSearch", {"query": f"select:{self.tool_name(server, tool)}"})]


class GeminiCli(Agent):
    program = provider = "gemini"
    model = "gemini-2.5-pro"

    def set_up(self, model_url: str) -> None:
        self.user.env |= {"GOOGLE_GEMINI_BASE_URL": model_url, "GEMINI_API_KEY": DUMMY_KEY}
        settings = {
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        self._write(".gemini/settings.json", json.dumps(settings))
        trusted = {str(self.user.workdir): "TRUST_FOLDER"}
        self._write(".gemini/trustedFolders.json", json.dumps(trusted))

    def ask(self, prompt: str) -> str:
        # The mode stands for the user's yes to "allow this tool?".
        return self._run("--model", self.model, "--approval-mode", "yolo", "--prompt", prompt)

    def shell(self, command: str, *, full: bool = False) -> Reply:
        return Call("run_shell_command", {"command": command})

    def read(self, path: Path) -> Reply:
        return Call("read_file", {"file_path": str(path)})

    def write(self, path: Path) -> Reply:
        return Call("write_file", {"file_path": str(path), "content": "text"})

    def allow_all_reading(self) -> None:
        pass

    def tool_name(self, server: str, tool: str) -> str:
        return f"mcp_{server}_{tool}"
