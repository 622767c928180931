"""A real Vault and a real keychain, each for one test."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from apps.core.surfaces import Account
from tests.installation import as_user, eventually, free_ports
from tests.programs import need

BUS = """<busconfig><type>session</type><listen>unix:dir=/tmp</listen><auth>EXTERNAL</auth>
<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
</policy></busconfig>"""


@contextmanager
def _process(*command, **options):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, text=True, **options) as started:
        try:
            yield started
        finally:
            started.kill()


@contextmanager
def vault(token):
    program = need("vault")
    address = f"127.0.0.1:{free_ports(1)[0]}"

    def is_ready():
        with suppress(httpx.TransportError):
            url, login = f"http://{address}/v1/secret/config", {"x-vault-token": token}
            return httpx.get(url, headers=login, trust_env=False).is_success

    options = ("-dev", "-dev-no-store-token", f"-dev-listen-address={address}")
    variables = {"VAULT_DEV_ROOT_TOKEN_ID": token, "HOME": "/nonexistent"}
    with _process(program, "server", *options, env=variables, stdout=subprocess.DEVNULL):
        eventually(is_ready)
        yield f"http://{address}"


@contextmanager
def keychain(home):
    """An unlocked GNOME Keyring of the system's user. Gives its bus."""
    need("keychain")
    user = home.user(Account.SYSTEM).pw_name
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, user)
        Path(folder, "bus.conf").write_text(BUS)
        bus = f"unix:path={folder}/bus"
        variables = {"HOME": folder, "DBUS_SESSION_BUS_ADDRESS": bus, "PATH": os.environ["PATH"]}
        options = {"env": variables, "cwd": folder, "stdout": subprocess.PIPE}
        options |= as_user(user if home.isolated else None)
        dbus = ("dbus-daemon", "--config-file=bus.conf", f"--address={bus}", "--print-address")
        keyring = ("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
        with _process(*dbus, **options) as started:
            started.stdout.readline()
            with _process(*keyring, stdin=subprocess.PIPE, **options) as daemon:
                daemon.stdin.write("the keychain's password")
                daemon.stdin.close()
                eventually(lambda: list(Path(folder).rglob("login.keyring")))
                yield bus
