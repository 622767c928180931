"""The apps that an installation runs. Only the operator writes the list and the frozen copies."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from apps.core.files import write_atomically
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import services

ACCOUNTS = {"console": Account.AGENT, "site": Account.SITE}


@dataclass(frozen=True)
class Hosted:
    name: str
    surface: str
    database: str
    digest: str

    @property
    def account(self) -> Account:
        return ACCOUNTS[self.surface]

    @property
    def service_name(self) -> str:
        return f"app-{self.name}"

    def folder(self, home: Home) -> Path:
        """It holds the app's package, and nothing else."""
        return copies(home, self.surface) / f"{self.name}-{self.digest}"

    def socket(self, home: Home) -> Path:
        return home.socket(self.service_name)

    def variables(self, home: Home) -> list[str]:
        """What config/code_app/settings.py is told, as arguments of `env`."""
        told = asdict(self) | {"folder": self.folder(home)}
        named = (f"BULKHEAD_APP_{name.upper()}={value}" for name, value in told.items())
        return ["DJANGO_SETTINGS_MODULE=config.code_app.settings", *named]

    def service(self) -> services.Service:
        return services.Service(
            self.service_name,
            self.account,
            lambda home: [
                *("env", *self.variables(home)),
                *services.web(self.service_name, threads=4)(home),
            ],
            services.healthy(self.service_name),
            stop_seconds=5,
            essential=False,
        )


def copies(home: Home, surface: str) -> Path:
    return home.root / "apps" / surface


def wanted_file(home: Home) -> Path:
    """Where the Console leaves the approved releases for the loader."""
    return home.state(Account.CONSOLE) / "apps.json"


def hosted(home: Home) -> dict[str, Hosted]:
    try:
        return {each["name"]: Hosted(**each) for each in json.loads(_list(home).read_bytes())}
    except FileNotFoundError:
        return {}


def host(home: Home, apps: dict[str, Hosted]) -> None:
    write_atomically(_list(home), json.dumps([asdict(each) for each in apps.values()]))


def port(home: Home) -> int:
    """Console apps have a port of their own, which makes them another origin."""
    return home.config.apps_port or max(home.config.site_port, home.config.console_port) + 1


def _list(home: Home) -> Path:
    return home.root / "apps" / "hosted.json"
