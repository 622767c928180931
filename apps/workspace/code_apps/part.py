"""The code apps' place in the stack."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, Literal

from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import generated
from apps.stack.layout import Place
from apps.stack.parts import Part
from apps.stack.services import Service
from apps.stack.verification import attempts
from apps.workspace.code_apps import hosting


class CodeApps(Part):
    name = "code apps"

    def services(self, home: Home) -> Iterator[Service]:
        return (app.service() for app in hosting.hosted(home).values())

    def folders(self, home: Home) -> Iterator[Place]:
        yield Place(home.root / "apps", Account.OPERATOR, Account.OPERATOR, 0o755)
        for surface, account in hosting.ACCOUNTS.items():
            yield Place(hosting.copies(home, surface), Account.OPERATOR, account, 0o750)
        for app in hosting.hosted(home).values():
            yield Place(app.socket(home).parent, app.account, Account.NGINX, 0o2750)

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

    def attempts(self, home: Home, account: Account) -> Iterator[attempts.Attempt]:
        if not home.isolated:
            return
        for surface, user in hosting.ACCOUNTS.items():
            yield attempts.on_path(account, "enter", hosting.copies(home, surface), user)
            yield attempts.on_path(account, "write", hosting.copies(home, surface))
        for app in hosting.hosted(home).values():
            yield attempts.on_path(
                account, "enter", app.socket(home).parent, app.account, Account.NGINX
            )

    def verbs(self) -> dict[str, Callable[[Home], Any]]:
        return {"apps": import_module("apps.workspace.code_apps.loader").load}
