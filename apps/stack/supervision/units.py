"""The services as systemd units."""

from apps.core.configuration import SystemdSettings
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import generated, runtime, services
from apps.stack.services import Service

#: In a unit file, % begins a specifier.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%"})


def render(home: Home, systemd: SystemdSettings) -> dict[str, str]:
    """The text of each unit, by its file's name."""
    return {systemd.unit(each.name): _unit(home, systemd, each) for each in services.of(home)}


def _unit(home: Home, systemd: SystemdSettings, service: Service) -> str:
    variables = runtime.of(home).environment | service.environment(home)
    # Units stop in the reverse of the order in which they start.
    needed = [each for each in services.of(home) if service.stops_first and not each.stops_first]
    writable = [home.root, *([systemd.folder] if service.account is Account.OPERATOR else [])]
    return generated.render(
        home,
        "systemd.service",
        service=service,
        after=[systemd.unit(each.name) for each in needed],
        variables=[_quoted(f"{name}={value}") for name, value in variables.items()],
        # Only here does systemd expand $NAME.
        command=[_quoted(part).replace("$", "$$") for part in ("env", *service.command(home))],
        writable=map(_quoted, writable),
    )


def _quoted(word: object) -> str:
    return f'"{str(word).translate(_ESCAPES)}"'
