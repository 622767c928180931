"""One installation that takes the whole road: local, then upgraded and put into production."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import psycopg
import yaml

from apps.core.surfaces import Role
from apps.stack import programs, releases, supervision
from tests.installation import Installation, as_user, free_ports, open_folder
from tests.production import stand_in
from tests.production.tls import Certificate

OLD_VERSION = "0.0.9"
#: The local installation is taken back to before this one, so that there is something to migrate.
UNDONE = "backups/migrations/0001_initial"


class Deployment(Installation):
    def __init__(self, folder):
        super().__init__(folder / "my home")
        self.systemd, self.replica = folder / "systemd", folder / "replica"
        self.certificate = Certificate.make(folder / "tls")
        stand_in.install(self.systemd)

    @property
    def environment(self):
        variables = super().environment
        return variables | {"PATH": f"{self.systemd / 'bin'}{os.pathsep}{variables['PATH']}"}

    def systemctl(self, verb, service):
        command = [self.systemd / "bin" / "systemctl", verb, f"bulkhead-{service}.service"]
        subprocess.run(command, check=True)

    def configure(self, **changes):
        file = self.home.config_file
        file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | changes))

    def on_replica(self, statement):
        where = {"host": str(self.replica), "user": Role.OWNER, "dbname": "postgres"}
        with psycopg.connect(**where, autocommit=True) as connection:
            connection.execute(statement)

    def make_old(self):
        # A tick would find the backups' tables gone, and the handover could interrupt a run.
        supervision.of(self.home).stop_together({"beat", "worker"})
        with self.superuser("console_db") as connection:
            connection.execute("DELETE FROM console_run")
        file = releases.file(self.home)
        release = json.loads(file.read_text())
        release["migrations"].remove(UNDONE)
        file.write_text(json.dumps(release | {"version": OLD_VERSION}))
        self.attempt("migrate", "backups", "zero").check_returncode()


@contextmanager
def streaming_replica(deployment):
    """Made as docs/production.md says."""
    home, folder = deployment.home, deployment.replica
    programs_folder, database_user = programs.postgres_folder(home), as_user(Role.OWNER)
    folder.mkdir(mode=0o755)
    shutil.chown(folder, Role.OWNER)
    copy = ["-h", home.socket_dir, "-D", folder / "data", "-R", "--checkpoint=fast", "--no-sync"]
    subprocess.run([programs_folder / "pg_basebackup", *copy], cwd="/", check=True, **database_user)
    server = ["-D", folder / "data", "-k", folder, "--wal_retrieve_retry_interval=200ms"]
    with subprocess.Popen([programs_folder / "postgres", *server], cwd="/", **database_user) as it:
        try:
            yield
        finally:
            it.send_signal(signal.SIGINT)


@contextmanager
def deployed():
    with open_folder() as folder:
        deployment = Deployment(folder)
        try:
            deployment.up()
            deployment.local_pids = set(deployment.pids().values())
            deployment.add_staff("olive", "owner")
            deployment.make_old()
            with streaming_replica(deployment):
                try:
                    _apply(deployment)
                    yield deployment
                finally:
                    deployment.attempt("down")
        finally:
            deployment.attempt("down")


def _apply(deployment):
    https, http, apps = free_ports(3)
    deployment.configure(
        # The options below replace all of this but the networks.
        tls={
            **{"site_host": "a", "console_host": "b", "certificate": "/c", "key": "/d"},
            "console_networks": ["127.0.0.0/9"],
        },
        systemd={"folder": str(deployment.systemd / "units")},
        site_replica=str(deployment.replica),
        workers=2,
        apps_port=apps,
    )
    options = [*deployment.certificate.options, "--port", https, "--http-port", http]
    deployment.applied = deployment.run("deploy", "apply", *options)
