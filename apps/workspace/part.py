"""The agent service's place in the stack."""

from collections.abc import Iterator
from typing import Literal

from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import generated, probes, services
from apps.stack.layout import Place
from apps.stack.parts import Part
from apps.stack.verification import attempts

SERVICE = services.Service(
    "agent",
    Account.AGENT,
    services.python("apps.workspace.service"),
    probes.replies("agent", b"ping\n", b'{"result":"pong"'),
)


class Workspace(Part):
    name = "workspace"

    def services(self, home: Home) -> Iterator[services.Service]:
        yield SERVICE

    def folders(self, home: Home) -> Iterator[Place]:
        yield Place(home.run(SERVICE.name), Account.AGENT, Account.CONSOLE, 0o2750)

    def nginx(self, home: Home) -> dict[Literal["http", "console", "site"], str]:
        return {"console": generated.render(home, "nginx-downloads.conf")}

    def attempts(self, home: Home, account: Account) -> Iterator[attempts.Attempt]:
        if home.isolated:
            yield attempts.on_socket(home, account, SERVICE.name, Account.AGENT, Account.CONSOLE)
