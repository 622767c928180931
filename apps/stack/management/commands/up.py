import signal
from typing import Annotated

from typer import Option

from apps.core.home import Home
from apps.core.progress import progress_bar
from apps.core.terminal import Json, warn
from apps.stack import lifecycle, supervision
from apps.stack.terminal import OperatorCommand, show_status


class Command(OperatorCommand):
    help = """Provision the installation and start every service.

    Addresses are remembered in bulkhead.yaml. After an upgrade it backs up first, and verifies
    afterwards. Under systemd it always returns.

    Example: bulkhead up --detach --site-port 8080
    """

    def handle(
        self,
        detach: Annotated[bool, Option("--detach", "-d", help="Return once it is up.")] = False,
        site_port: Annotated[int | None, Option(help="At first 8000.")] = None,
        console_port: Annotated[int | None, Option(help="At first 8001.")] = None,
        listen: Annotated[str | None, Option(help="The IP address; at first 127.0.0.1.")] = None,
        host: Annotated[str | None, Option(help="The name that people type to get here.")] = None,
        json: Json = False,
    ) -> None:
        home = self.installation(must_exist=False)
        given = {
            "site_port": site_port,
            "console_port": console_port,
            "listen": listen,
            "host": host,
        }
        changes = {name: value for name, value in given.items() if value is not None}
        with progress_bar() as progress:
            status = lifecycle.up(home, changes, progress)
        show_status(status, json)
        if not detach and not home.config.systemd:
            self._stay_until_interrupted(Home(home.root))

    def _stay_until_interrupted(self, home: Home) -> None:
        endings = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
        signal.pthread_sigmask(signal.SIG_BLOCK, endings)
        self.stdout.flush()
        warn("\nPress Ctrl-C to stop.")
        while supervision.is_running(home):
            if signal.sigtimedwait(endings, 1):
                lifecycle.down(home)
