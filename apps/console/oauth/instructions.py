"""What to type into each common client, and which clients can reach this installation."""

import json
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

VARIABLE = "BULKHEAD_TOKEN"


@dataclass(frozen=True)
class Instructions:
    client: str
    #: Where the lines go.
    where: str
    with_login: str
    #: How the login is started.
    then: str
    #: Empty for a hosted assistant, which calls from its maker's servers and always logs in.
    with_token: str = ""


def for_clients(url: str) -> list[Instructions]:
    terminal, header = "Run this in a terminal.", f'--header "Authorization: Bearer ${VARIABLE}"'
    claude = f"claude mcp add --transport http --scope user bulkhead {url}"
    codex = f"codex mcp add bulkhead --url {url}"
    gemini = f"gemini mcp add --transport http --scope user bulkhead {url}"
    pi = f"pi mcp add bulkhead --url {url}"
    bearer = {"headers": {"Authorization": f"Bearer ${{env:{VARIABLE}}}"}}
    return [
        Instructions(
            "Claude Code",
            terminal,
            claude,
            "Then type /mcp in Claude Code, and choose bulkhead and Authenticate.",
            f"{claude} {header}",
        ),
        Instructions(
            "Claude on the web, the desktop and phones",
            "Under Customize, Connectors, choose Add custom connector, and paste this.",
            url,
            "Then choose Connect. On a team's plan, its owner adds the connector first.",
        ),
        Instructions(
            "ChatGPT",
            "In Settings, turn on developer mode, create an app, and paste this as its MCP server.",
            url,
            "Choose OAuth, and leave the client's id and secret empty.",
        ),
        Instructions(
            "Codex",
            terminal,
            codex,
            "If no browser opens, run codex mcp login bulkhead.",
            f"{codex} --bearer-token-env-var {VARIABLE}",
        ),
        Instructions(
            "Cursor",
            "Add this to ~/.cursor/mcp.json.",
            _file("mcpServers", url=url),
            "Then find bulkhead among Cursor's MCP servers, and log in.",
            _file("mcpServers", url=url, **bearer),
        ),
        Instructions(
            "VS Code",
            "Add this to .vscode/mcp.json.",
            _file("servers", type="http", url=url),
            "Then start the server, and allow it to authenticate.",
            _file("servers", type="http", url=url, **bearer),
        ),
        Instructions(
            "Gemini CLI",
            terminal,
            gemini,
            "Then type /mcp auth bulkhead in Gemini CLI.",
            f"{gemini} {header}",
        ),
        Instructions(
            "pi",
            terminal,
            pi,
            "Then run pi mcp login bulkhead.",
            f"{pi} --bearer-token-env-var {VARIABLE}",
        ),
    ]


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _file(key: str, **server: object) -> str:
    return json.dumps({key: {"bulkhead": server}}, indent=2)
