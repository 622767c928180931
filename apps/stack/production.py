"""Going from a local installation to one with TLS, under systemd."""

import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Warning

from apps.core import identity
from apps.core.configuration import Configuration, SystemdSettings
from apps.core.errors import Refusal
from apps.core.files import write_atomically
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import certificates, generated, preflight, runtime, services
from apps.stack.supervision.systemd import render_units

NEEDED = ("site_host", "console_host", "certificate", "key")


@dataclass(frozen=True)
class TlsChoices:
    """The keys of `tls` in bulkhead.yaml. One that is None stays as it was."""

    site_host: str | None
    console_host: str | None
    certificate: Path | None
    key: Path | None
    listen: str | None
    port: int | None
    http_port: int | None


def changes(
    config: Configuration, choices: TlsChoices, *, systemd: bool, name: str | None
) -> dict[str, Any]:
    """What to change in the configuration."""
    tls = _over(config.tls.model_dump() if config.tls else {}, asdict(choices))
    if missing := [f"--{key.replace('_', '-')}" for key in NEEDED if key not in tls]:
        raise Refusal(f"Production needs two host names and TLS. Add {', '.join(missing)}.")
    # Not resolved, because renewal tools move a link to the new file.
    tls |= {key: tls[key].expanduser().absolute() for key in ("certificate", "key")}
    naming = _over((config.systemd or SystemdSettings()).model_dump(), {"name": name})
    return {"tls": tls, "systemd": naming if systemd else None}


def render(home: Home, config: Configuration, folder: Path) -> list[Path]:
    """Write what `up` would install for `config` into `folder`, and change nothing else."""
    home = home.configured(config)
    preflight.check_tls(config)
    _check_folder(home, folder)
    files = {"nginx.conf": generated.nginx_configuration(home)}
    if config.systemd:
        files |= render_units(home, config.systemd)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        write_atomically(folder / name, text)
    for name, original in certificates.originals(config.tls).items() if config.tls else ():
        (folder / name).symlink_to(original)
    return sorted(folder.iterdir())


def _check_folder(home: Home, folder: Path) -> None:
    if folder.resolve().is_relative_to(home.root):
        raise Refusal(f"{folder} is inside the installation. Choose a folder elsewhere.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal(f"{folder} is in use. Choose a new or empty folder.")


def _over(stored: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    return stored | {name: value for name, value in given.items() if value is not None}


def check_site() -> list[CheckMessage]:
    """The site has settings of its own, so Django checks them in a process of the site's."""
    home: Home = settings.HOME
    if home.config.tls is None:
        hint = "Run `bulkhead deploy apply`."
        return [Warning("The site and the Console speak plain HTTP.", hint, id="bulkhead.W001")]
    identity.require(home, Account.OPERATOR)
    program = runtime.of(home)
    check = ("django", "check", "--deploy", "--fail-level=WARNING")
    result = subprocess.run(
        [*services.as_account(home, Account.SITE), program.python, "-m", *check],
        env=program.environment | services.SITE.environment(home),
        cwd="/",
        capture_output=True,
        text=True,
    )
    if result.returncode:
        return [Warning(f"The site's check failed:\n{result.stderr}", id="bulkhead.W002")]
    return []
