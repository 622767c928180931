"""`up`, `down` and `status`."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from apps.core.configuration import Configuration
from apps.core.files import write_atomically
from apps.core.home import PG_PORT, Home
from apps.core.locks import file_lock
from apps.core.progress import Progress, silent
from apps.core.surfaces import Account, Mode
from apps.stack import (
    checks,
    layout,
    parts,
    preflight,
    provisioning,
    releases,
    runtime_copy,
    supervision,
)
from apps.stack.drift import repair
from apps.stack.parts import SafeguardStatus
from apps.stack.releases import Upgrade
from apps.stack.services import BEAT
from apps.stack.supervision.base import Process
from apps.stack.verification import verify


@dataclass(frozen=True)
class StackStatus:
    mode: Mode
    home: Path
    site_url: str
    console_url: str
    socket_dir: Path
    pg_port: int
    workspace: Path
    supervisor: str
    services: list[Process]
    safeguards: list[SafeguardStatus]
    #: The one that `up` has just finished.
    upgrade: Upgrade | None = None


def status(home: Home) -> StackStatus:
    return StackStatus(
        mode=home.config.mode,
        home=home.root,
        site_url=home.config.site_url,
        console_url=home.config.console_url,
        socket_dir=home.socket_dir,
        pg_port=PG_PORT,
        workspace=home.workspace,
        supervisor="systemd" if _as_started(home).config.systemd else "supervisord",
        services=list(supervision.processes(_as_started(home)).values()),
        safeguards=[
            _isolation(home),
            *(each for part in parts.installed() for each in part.safeguards(home)),
        ],
    )


def _isolation(home: Home) -> SafeguardStatus:
    if (result := checks.last_report(home)) is None:
        return SafeguardStatus("isolation", "unchecked", None, "Run `bulkhead verify`.")
    details = {
        "intact": f"All {len(result.checks)} checks passed.",
        "stale": "It passed then. Run `bulkhead verify`.",
        "failed": f"{'; '.join(check.name for check in result.failed)}.",
    }
    return SafeguardStatus("isolation", result.state, result.at, details[result.state])


def up(home: Home, changes: dict[str, Any], progress: Progress = silent) -> StackStatus:
    """Provision and start everything. What runs already is restarted only if it is out of date."""
    releases.refuse_newer_data(home)
    config = home.config.changed(**changes)
    preflight.check_machine(home)
    preflight.check_address(config)
    preflight.check_tls(config)
    preflight.check_supervisor(home.configured(config))
    preflight.check_ports(config, ours=_ports_in_use(home))
    home = create(home.root, config)
    with _exclusively(home):
        _, upgrade = _bring_up(home, progress)
    return replace(status(home), upgrade=upgrade)


def down(home: Home) -> StackStatus:
    with _exclusively(home):
        supervision.stop(_as_started(home))
    return status(home)


def provision(home: Home) -> list[str]:
    """Repair drift, and leave the installation running or stopped as it was."""
    releases.refuse_newer_data(home)
    preflight.check_machine(home)
    preflight.check_tls(home.config)
    preflight.check_supervisor(home)
    with _exclusively(home):
        if supervision.is_running(_as_started(home)):
            preflight.check_ports(home.config, ours=_ports_in_use(home))
            return _bring_up(home, silent)[0]
        try:
            _retire_old_supervisor(home)
            with releases.upgrading(home, silent):
                return provisioning.provision(home)
        finally:
            supervision.stop(home)


def reconfigure(home: Home) -> None:
    """Follow a change in what the parts ask for, on a running installation, without migrating."""
    with _exclusively(home):
        repair(parts.folder_drift(home))
        provisioning.configure(home)
        supervision.start(home, parts.all_services(home))


def create(root: Path, config: Configuration) -> Home:
    """Make the folder if need be, and store the configuration in it."""
    # The operator's own umask could close the folders above it to the services.
    os.umask(0o022)
    root.mkdir(parents=True, exist_ok=True)
    home = Home(root)
    if not home.exists or Configuration.read(home.config_file) != config:
        write_atomically(home.config_file, config.as_yaml())
    return home


def _bring_up(home: Home, progress: Progress) -> tuple[list[str], Upgrade | None]:
    _retire_old_supervisor(home)
    started, is_due = _started_with(home), releases.upgrade_is_due(home)
    if is_due or not started.exists() or started.read_text() != _start_inputs(home):
        supervision.stop(home)
    with _stopped_on_failure(home), releases.upgrading(home, progress) as upgrade:
        if is_due:
            # The backup ran on the old release's files, some of which are read only at a start.
            supervision.stop(home)
        progress("Provisioning", 0, 0)
        repaired = provisioning.provision(home)
        progress("Starting services", 0, 0)
        write_atomically(started, _start_inputs(home), mode=0o600)
        # Beat comes last, because its first job is to verify all the others.
        supervision.start(home, [each for each in parts.all_services(home) if each is not BEAT])
        supervision.start(home, [BEAT])
    if upgrade:
        releases.finish_upgrade(home, upgrade, progress)
    elif (result := checks.last_report(home)) and result.failed:
        # Or the Console would go on showing failures that have just been repaired.
        progress("Verifying", 0, 0)
        verify(home)
    return repaired, upgrade


def _retire_old_supervisor(home: Home) -> None:
    """Two supervisors must never run one installation's services."""
    before = _as_started(home)
    if before.config.systemd != home.config.systemd:
        supervision.of(before).retire()
        _started_with(home).unlink()
        supervision.update(home)


def _start_inputs(home: Home) -> str:
    """All that a service reads only as it starts: the code, the keys and the configuration."""
    return f"# {runtime_copy.version(home)} {layout.key_fingerprint(home)}\n{home.config.as_yaml()}"


def _started_with(home: Home) -> Path:
    return home.state(Account.OPERATOR) / "started.yaml"


def _as_started(home: Home) -> Home:
    """bulkhead.yaml may have been edited since."""
    file = _started_with(home)
    return home.configured(Configuration.read(file)) if file.exists() else home


def _ports_in_use(home: Home) -> set[int]:
    before = _as_started(home)
    if not (_started_with(home).exists() and supervision.processes(before)["nginx"].pid):
        return set()
    return set(before.config.ports.values())


def _exclusively(home: Home) -> AbstractContextManager[None]:
    return file_lock(home.root / ".lock")


@contextmanager
def _stopped_on_failure(home: Home) -> Iterator[None]:
    was_running = supervision.is_running(home)
    try:
        yield
    except BaseException:
        if not was_running:
            supervision.stop(home)
        raise
