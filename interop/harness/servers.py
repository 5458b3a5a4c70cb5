"""Gives rota real MCP servers, and a model that calls them."""

import sys
from pathlib import Path
from typing import Literal

from harness.loopback import free_port, is_listening
from harness.rota import Rota
from harness.user import provided

Transport = Literal["stdio", "http"]
Setting = bool | list[str]

PYTHON_SERVER = Path(__file__).with_name("python_server.py")
APIS = ["openai-chat", "openai-responses", "anthropic"]


def add_model(rota: Rota, url: str, kind: str = "openai-chat") -> None:
    rota.configure_table("defaults", provider="scripted", model="script")
    rota.configure_table("providers.scripted", kind=kind, base_url=f"{url}/v1")
    rota.configure_table("providers.scripted.models.script", max_output_tokens=1024)


def add_filesystem(rota: Rota, folder: Path, **settings: Setting) -> None:
    """As the server `files`."""
    program = provided("SERVERS") / "mcp-server-filesystem"
    rota.configure_table("mcp_servers.files", command=str(program), args=[str(folder)], **settings)


def add_everything(rota: Rota, transport: Transport | Literal["sse"], **settings: Setting) -> None:
    """As the server `everything`."""
    program = str(provided("SERVERS") / "mcp-server-everything")
    if transport == "stdio":
        rota.configure_table("mcp_servers.everything", command=program, **settings)
        return
    port = free_port()
    mode, path = ("sse", "sse") if transport == "sse" else ("streamableHttp", "mcp")
    server = rota.user.start("everything", [program, mode], PORT=str(port))
    server.wait_for("the server", lambda: is_listening(port))
    url = f"http://127.0.0.1:{port}/{path}"
    rota.configure_table("mcp_servers.everything", url=url, **settings)


def add_python(rota: Rota, transport: Transport, **settings: Setting) -> None:
    """As the server `python`."""
    # Without -P the script's folder would come first on the path, and hide installed modules.
    arguments = ["-P", str(PYTHON_SERVER)]
    if transport == "stdio":
        rota.configure_table(
            "mcp_servers.python", command=sys.executable, args=arguments, **settings
        )
        return
    port = free_port()
    server = rota.user.start("python", [sys.executable, *arguments, str(port)])
    server.wait_for("the server", lambda: is_listening(port))
    rota.configure_table("mcp_servers.python", url=f"http://127.0.0.1:{port}/mcp", **settings)
