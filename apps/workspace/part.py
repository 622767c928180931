"""The agent service's place in the stack."""

from collections.abc import Iterator
from typing import Literal

from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import checks, generated, services
from apps.stack.layout import ManagedPath
from apps.stack.parts import StackPart

SERVICE = services.Service(
    "agent",
    Account.AGENT,
    services.python("apps.workspace.service"),
    services.replies("agent", b"ping\n", b'{"result":"pong"'),
)


class Workspace(StackPart):
    name = "workspace"

    def services(self, home: Home) -> Iterator[services.Service]:
        yield SERVICE

    def folders(self, home: Home) -> Iterator[ManagedPath]:
        yield ManagedPath(home.run(SERVICE.name), Account.AGENT, Account.CONSOLE, 0o2750)

    def nginx(self, home: Home) -> dict[Literal["http", "console", "site"], str]:
        return {"console": generated.render(home, "nginx-downloads.conf")}

    def attempts(self, home: Home, account: Account) -> Iterator[checks.AccessAttempt]:
        if home.isolated:
            yield checks.on_socket(home, account, SERVICE.name, Account.AGENT, Account.CONSOLE)
