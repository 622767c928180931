"""The maintenance service's procedure that runs the apps which the Console has approved.

A new version is tried in a process of its own while the old one serves, and only then takes over.
"""

import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import psycopg
from pydantic import TypeAdapter, ValidationError

from apps.core import identity, postgres
from apps.core.errors import Refusal, describe_invalid
from apps.core.home import Home
from apps.core.postgres import Connection
from apps.stack import lifecycle, runtime, services, supervision
from apps.stack.drift import repair
from apps.stack.privileges import grants
from apps.workspace.code_apps import hosting, site_tables
from apps.workspace.code_apps.hosting import Hosted
from apps.workspace.code_apps.releases import Release

TRIAL_SECONDS = START_SECONDS = 60
MAX_SOCKET_PATH_LENGTH = 107
MAX_BYTES = 200 * 2**20

_one_at_a_time = threading.Lock()


def load(home: Home) -> dict[str, str]:
    """Return, by name, why an app could not be loaded. That app stays as it was."""
    with _one_at_a_time:
        wanted, faults = _wanted(home), {}
        kept = {name: app for name, app in hosting.hosted(home).items() if name in wanted}
        if kept != hosting.hosted(home):
            _switch(home, kept)
        for name, release in wanted.items():
            try:
                _load(home, release)
            except Refusal as refusal:
                faults[name] = str(refusal)
            except psycopg.Error as error:
                faults[name] = f"Its tables could not be made: {postgres.explain(error)}"
        _discard_unused(home)
        return faults


def _wanted(home: Home) -> dict[str, Release]:
    descriptor = os.open(hosting.wanted_file(home), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    with os.fdopen(descriptor, "rb") as file:
        try:
            releases = TypeAdapter(list[Release]).validate_json(file.read(MAX_BYTES) or b"")
        except ValidationError as error:
            raise Refusal(f"The list of apps is not valid: {describe_invalid(error)}") from None
    return {release.name: release for release in releases}


def _load(home: Home, release: Release) -> None:
    manifest, before = release.manifest, hosting.hosted(home)
    app = Hosted(release.name, manifest.surface, manifest.database.value, release.digest)
    if before.get(app.name) == app and app.folder(home).exists():
        return
    _require_room(home, app, before)
    _freeze(home, app, release)
    with grants.connect(home, manifest.database) as owner, ExitStack() as on_failure:
        if release.tables:
            on_failure.callback(_run_all, owner, _create_tables(owner, release))
        _try(home, app)
        on_failure.callback(_switch, home, before)
        _switch(home, before | {app.name: app})
        _await_answer(home, app)
        if release.tables:
            with owner.transaction():
                site_tables.fill(owner, release, schema=release.schema_name)
        on_failure.pop_all()


def _require_room(home: Home, app: Hosted, before: dict[str, Hosted]) -> None:
    if (excess := len(bytes(app.socket(home))) - MAX_SOCKET_PATH_LENGTH) > 0:
        raise Refusal(f"Its socket's path would be too long. Shorten its name by {excess} letters.")
    if app.surface == "console" and all(each.surface != "console" for each in before.values()):
        listen = home.config.address
        family = socket.AF_INET6 if listen.version == 6 else socket.AF_INET
        try:
            socket.create_server((str(listen), hosting.port(home)), family=family).close()
        except (OSError, OverflowError):
            raise Refusal(
                f"Console apps need port {hosting.port(home)}, which is not free. Set `apps_port` "
                f"in {home.config_file}."
            ) from None


def _freeze(home: Home, app: Hosted, release: Release) -> None:
    """The folder above lets in the app's own user alone, who can change nothing here."""
    folder = app.folder(home)
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in ({"__init__.py": ""} | release.files).items():
        path = folder / app.name / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o444)


def _create_tables(owner: Connection, release: Release) -> list[psycopg.sql.Composed]:
    with owner.transaction():
        owner.execute("SET LOCAL lock_timeout = '10s'")
        back = site_tables.create(owner, release)
        repair(grants.drift(owner))
    return back


def _run_all(owner: Connection, statements: list[psycopg.sql.Composed]) -> None:
    for statement in statements:
        owner.execute(statement)


def _try(home: Home, app: Hosted) -> None:
    program = runtime.of(home)
    bounded = f'timeout --signal=KILL {TRIAL_SECONDS} "$@" 2>&1 | tail --bytes=1500'
    command: list[str | Path] = [
        *services.as_account(home, app.account),
        *("bash", "-o", "pipefail", "-c", bounded, "trial", "env", *app.variables(home)),
        *(program.python, "-m", "config.code_app.trial"),
    ]
    try:
        result = subprocess.run(
            command,
            env=program.environment | identity.environment(home, app.account),
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=TRIAL_SECONDS + 5,
        )
        last_words = result.stdout.decode(errors="replace").replace(f"{app.folder(home)}/", "")
    except subprocess.TimeoutExpired:
        raise Refusal("It left a process running when it was tried.") from None
    if result.returncode:
        silence = f"It gave no first page, and had {TRIAL_SECONDS} s."
        raise Refusal(last_words.strip().replace("\0", "") or silence)


def _switch(home: Home, apps: dict[str, Hosted]) -> None:
    hosting.host(home, apps)
    lifecycle.reconfigure(home)


def _await_answer(home: Home, app: Hosted) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not app.service().answers(home, 0):
        gave_up = supervision.processes(home)[app.service_name].state == "fatal"
        if gave_up or time.monotonic() > deadline:
            raise Refusal(f"It did not start. See {home.logs / app.service_name}.log.")
        time.sleep(0.2)


def _discard_unused(home: Home) -> None:
    used = {app.folder(home) for app in hosting.hosted(home).values()}
    for surface in hosting.ACCOUNTS:
        for folder in set(hosting.copies(home, surface).iterdir()) - used:
            shutil.rmtree(folder)
