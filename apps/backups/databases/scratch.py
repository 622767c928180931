"""A cluster that no surface can reach, in which every archive is restored first."""

import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from apps.backups.archive import BackupManifest
from apps.core.errors import Refusal
from apps.core.home import PG_PORT, Home
from apps.core.progress import Progress
from apps.core.surfaces import Account
from apps.stack import cluster, layout, programs, services
from apps.stack.layout import ManagedPath

_LOG_BYTES = 2**30
_SETTINGS = {
    "listen_addresses": "",
    "autovacuum": "off",
    "fsync": "off",
    "full_page_writes": "off",
    "maintenance_work_mem": "128MB",
    "max_wal_size": f"{_LOG_BYTES}B",
    "log_min_messages": "fatal",
    "log_min_error_statement": "panic",
}


class ScratchCluster(Home):
    """An installation, with the scratch cluster in place of its own."""

    @property
    def pg_data(self) -> Path:
        return self.state(Account.DB) / "scratch"

    @property
    def socket_dir(self) -> Path:
        return self.run("scratch")


@contextmanager
def running(
    home: Home, saved: BackupManifest, progress: Progress, *, keep: bool = False
) -> Iterator[ScratchCluster]:
    """With `keep`, it becomes the installation's cluster if the block ends well."""
    progress("Starting a scratch cluster", 0, 0)
    scratch = ScratchCluster(home.root)
    shutil.rmtree(scratch.pg_data, ignore_errors=True)
    if not keep:
        _require_room(home, saved.database_bytes)
    try:
        cluster.initialise(scratch)
        with _serving(scratch):
            yield scratch
        if keep:
            subprocess.run(
                _as_db(scratch, "initdb", "--sync-only", str(scratch.pg_data)),
                cwd="/",
                check=True,
                capture_output=True,
            )
            scratch.pg_data.rename(home.pg_data)
    finally:
        shutil.rmtree(scratch.pg_data, ignore_errors=True)


def _require_room(home: Home, database_bytes: int) -> None:
    """A scratch cluster shares its disk with the live one, which stops when that is full."""
    needed = database_bytes + min(2 * database_bytes, _LOG_BYTES)
    if (free := shutil.disk_usage(home.state(Account.DB)).free) < needed:
        raise Refusal(
            f"A scratch cluster needs up to {needed // 2**20:,} MB in {home.state(Account.DB)}, "
            f"and {free // 2**20:,} MB are free. Make room, or restore on another machine."
        )


@contextmanager
def _serving(scratch: ScratchCluster) -> Iterator[None]:
    # Only the operator and the server itself can enter the socket's folder.
    logins = ManagedPath(scratch.socket_dir / "pg_hba.conf", Account.DB, Account.DB, 0o600)
    layout.write(scratch, logins, "local all all trust\n")
    settings = _SETTINGS | {
        "port": PG_PORT,
        "hba_file": logins.path,
        "unix_socket_directories": f'"{scratch.socket_dir}"',
    }
    options = (f"--{name}={value}" for name, value in settings.items())
    command = _as_db(scratch, "postgres", "-D", str(scratch.pg_data), *options)
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd="/", env={}, stdin=quiet, stdout=quiet, stderr=quiet
    ) as server:
        try:
            while not services.POSTGRES.answers(scratch, server.pid):
                if server.poll() is not None:
                    raise Refusal("The scratch cluster did not start. Is the disk full?")
                time.sleep(0.05)
            yield
        finally:
            server.send_signal(signal.SIGINT)


def _as_db(scratch: ScratchCluster, program: str, *arguments: str) -> list[str]:
    path = programs.postgres_folder(scratch) / program
    return [*services.as_account(scratch, Account.DB), "--pdeathsig=QUIT", str(path), *arguments]
