"""The configuration files that provisioning writes from deploy/templates."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from django.template import Context, Engine

from apps.core.files import write_atomically
from apps.core.home import PG_PORT, Home
from apps.core.surfaces import Account
from apps.stack import layout, parts, runtime, services
from apps.stack.drift import Drift
from apps.stack.layout import Place
from apps.stack.privileges import declared
from config import paths

_ENGINE = Engine(dirs=[str(paths.DEPLOY / "templates")])


def drift(home: Home) -> Iterator[Drift]:
    """Differences in the servers' own configuration."""
    for name in ("postgresql.conf", "pg_hba.conf", "pg_ident.conf"):
        place = Place(home.pg_data / name, Account.DB, Account.DB, 0o600)
        yield from file_drift(home, place, render(home, name))
    redis = Place(home.etc / "redis.conf", Account.OPERATOR, Account.CONSOLE, 0o640)
    yield from file_drift(home, redis, render(home, "redis.conf"))
    nginx = Place(home.etc / "nginx.conf", Account.OPERATOR, Account.NGINX, 0o640)
    yield from file_drift(home, nginx, nginx_configuration(home))
    for part in parts.installed():
        yield from part.drift(home)


def nginx_configuration(home: Home) -> str:
    return render(home, "nginx.conf", parts=[part.nginx(home) for part in parts.installed()])


def write_launcher(home: Home) -> None:
    """It names the program that the operator ran, so it is not drift."""
    text = render(home, "launcher", launcher=runtime.of(home).command_line(home))
    write_atomically(home.launcher, text, mode=0o755)


def _context(home: Home) -> dict[str, Any]:
    listen = home.config.address
    sockets = [*(service.name for service in services.of(home)), "supervisor"]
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
        "logins": [(home.user(account).pw_name, role) for account, role in declared.logins()],
    }


def render(home: Home, template: str, /, **more: Any) -> str:
    context = Context(_context(home) | more, autoescape=False, use_l10n=False)
    return _ENGINE.get_template(template).render(context)


def file_drift(home: Home, place: Place, wanted: str) -> Iterator[Drift]:
    write = partial(layout.write, home, place, wanted)
    if not place.path.exists():
        yield Drift(f"{place.path} is missing.", write)
    elif (found := place.path.read_text(errors="replace")) != wanted:
        yield Drift(f"{place.path} {_difference(found, wanted)}.", write)
    if place.path.exists():
        yield from layout.permission_drift(home, place)


def _difference(found: str, wanted: str) -> str:
    extra = [line.strip() for line in found.splitlines() if line not in wanted.splitlines()]
    lost = [line.strip() for line in wanted.splitlines() if line not in found.splitlines()]
    if extra:
        return f"has the line `{extra[0]}`"
    return f"lacks the line `{lost[0]}`" if lost else "has been edited"
