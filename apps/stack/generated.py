"""The configuration files that provisioning writes from deploy/templates."""

from collections.abc import Iterator
from typing import Any

from django.template import Context, Engine

from apps.core.files import write_atomically
from apps.core.home import PG_PORT, Home
from apps.core.surfaces import Account
from apps.stack import layout, parts, runtime
from apps.stack.drift import Drift
from apps.stack.layout import ManagedPath
from apps.stack.privileges import declared
from config import paths

_ENGINE = Engine(dirs=[str(paths.DEPLOY / "templates")])


def drift(home: Home) -> Iterator[Drift]:
    """Differences in the servers' own configuration."""
    for name in ("postgresql.conf", "pg_hba.conf", "pg_ident.conf"):
        place = ManagedPath(home.pg_data / name, Account.DB, Account.DB, 0o600)
        yield from layout.file_drift(home, place, render(home, name))
    redis = ManagedPath(home.etc / "redis.conf", Account.OPERATOR, Account.CONSOLE, 0o640)
    yield from layout.file_drift(home, redis, render(home, "redis.conf"))
    nginx = ManagedPath(home.etc / "nginx.conf", Account.OPERATOR, Account.NGINX, 0o640)
    yield from layout.file_drift(home, nginx, nginx_configuration(home))
    for part in parts.installed():
        yield from part.drift(home)


def nginx_configuration(home: Home) -> str:
    return render(home, "nginx.conf", parts=[part.nginx(home) for part in parts.installed()])


def write_launcher(home: Home) -> None:
    """It names the program that the operator ran, so it is not drift."""
    text = render(home, "launcher", launcher=runtime.of(home).command_line(home))
    write_atomically(home.launcher, text, mode=0o755)


def _context(home: Home) -> dict[str, Any]:
    listen, logins = home.config.address, [*declared.logins(), *declared.twin_logins()]
    sockets = [*(service.name for service in parts.all_services(home)), "supervisor"]
    return {
        "home": home,
        "config": home.config,
        "address": f"[{listen}]" if listen.version == 6 else str(listen),
        "both_families": " ipv6only=off" if str(listen) == "::" else "",
        "pg_port": str(PG_PORT),
        "max_connections": declared.max_connections(),
        "operator_connections": declared.table().operator_connections,
        "sockets": {name: home.socket(name) for name in sockets},
        "state": {account.value: home.state(account) for account in Account},
        "logins": [(home.user(account).pw_name, role) for account, role in logins],
    }


def render(home: Home, template: str, /, **more: Any) -> str:
    context = Context(_context(home) | more, autoescape=False, use_l10n=False)
    return _ENGINE.get_template(template).render(context)
