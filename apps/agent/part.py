"""The place of /mcp in the stack. It has no service of its own: the agent service starts it."""

from collections.abc import Iterator
from typing import Literal

from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import checks, generated
from apps.stack.layout import ManagedPath
from apps.stack.parts import StackPart

MAX_BODY_BYTES = 8 * 2**20
#: For each token.
REQUESTS_A_SECOND, BURST = 10, 100
#: What the server's answer may not set, since a client would act on it.
HIDDEN_HEADERS = (
    *("Access-Control-Allow-Origin", "Alt-Svc", "Cache-Control", "Clear-Site-Data"),
    *("Content-Disposition", "Content-Security-Policy", "Content-Type", "Link", "Location", "NEL"),
    *("Refresh", "Report-To", "Set-Cookie", "Strict-Transport-Security", "WWW-Authenticate"),
)


class RemoteMcpPart(StackPart):
    name = "remote MCP"

    def folders(self, home: Home) -> Iterator[ManagedPath]:
        yield ManagedPath(home.run("mcp"), Account.AGENT, Account.NGINX, 0o2750)

    def nginx(self, home: Home) -> dict[Literal["http", "console", "site"], str]:
        limits = {"megabytes": MAX_BODY_BYTES // 2**20, "rate": REQUESTS_A_SECOND, "burst": BURST}
        context = limits | {"socket": home.socket("mcp"), "hidden_headers": HIDDEN_HEADERS}
        return {
            "http": generated.render(home, "nginx-mcp-zone.conf", **context),
            "console": generated.render(home, "nginx-mcp.conf", **context),
        }

    def attempts(self, home: Home, account: Account) -> Iterator[checks.AccessAttempt]:
        """Whoever can connect can claim to be any agent."""
        if home.isolated:
            yield checks.on_socket(home, account, "mcp", Account.AGENT, Account.NGINX)
