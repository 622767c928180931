"""The places of the agent service and of the code apps in the stack."""

from collections.abc import Iterator
from typing import Literal

from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import checks, generated, services
from apps.stack.layout import ManagedPath
from apps.stack.parts import StackPart
from apps.stack.services import Service
from apps.workspace.code_apps import hosting

SERVICE = Service(
    "agent",
    Account.AGENT,
    services.python("apps.workspace.agent_service"),
    services.healthy("agent"),
)


class AgentServicePart(StackPart):
    name = "workspace"

    def services(self, home: Home) -> Iterator[Service]:
        yield SERVICE

    def folders(self, home: Home) -> Iterator[ManagedPath]:
        yield ManagedPath(home.run(SERVICE.name), Account.AGENT, Account.CONSOLE, 0o2750)

    def nginx(self, home: Home) -> dict[Literal["http", "console", "site"], str]:
        return {"console": generated.render(home, "nginx-downloads.conf")}

    def attempts(self, home: Home, account: Account) -> Iterator[checks.AccessAttempt]:
        if home.isolated:
            yield checks.on_socket(home, account, SERVICE.name, Account.AGENT, Account.CONSOLE)


class CodeAppsPart(StackPart):
    name = "code apps"

    def services(self, home: Home) -> Iterator[Service]:
        return (app.service() for app in hosting.hosted(home).values())

    def folders(self, home: Home) -> Iterator[ManagedPath]:
        yield ManagedPath(home.root / "apps", Account.OPERATOR, Account.OPERATOR, 0o755)
        for surface, account in hosting.ACCOUNTS.items():
            yield ManagedPath(hosting.copies(home, surface), Account.OPERATOR, account, 0o750)
        for app in hosting.hosted(home).values():
            yield ManagedPath(app.socket(home).parent, app.account, Account.NGINX, 0o2750)

    def nginx(self, home: Home) -> dict[Literal["http", "console", "site"], str]:
        sockets: dict[str, list[tuple[str, object]]] = {surface: [] for surface in hosting.ACCOUNTS}
        for app in hosting.hosted(home).values():
            sockets[app.surface].append((app.name, app.socket(home)))
        return {
            "http": generated.render(
                home, "nginx-apps.conf", apps=sockets, port=hosting.port(home)
            ),
            "site": generated.render(home, "nginx-site-apps.conf", apps=sockets),
        }

    def attempts(self, home: Home, account: Account) -> Iterator[checks.AccessAttempt]:
        if not home.isolated:
            return
        for surface, user in hosting.ACCOUNTS.items():
            yield checks.on_path(account, "enter", hosting.copies(home, surface), user)
            yield checks.on_path(account, "write", hosting.copies(home, surface))
        for app in hosting.hosted(home).values():
            yield checks.on_path(
                account, "enter", app.socket(home).parent, app.account, Account.NGINX
            )
