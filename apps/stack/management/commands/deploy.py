from pathlib import Path
from typing import Annotated

from django_typer.management import command
from typer import Argument, Option

from apps.core.progress import progress_bar
from apps.core.terminal import Json, show
from apps.stack import lifecycle, production
from apps.stack.terminal import OperatorCommand, show_status

SiteHost = Annotated[str | None, Option(help="The site's host name.")]
ConsoleHost = Annotated[str | None, Option(help="The Console's host name.")]
Certificate = Annotated[Path | None, Option(help="A PEM file for both names, with its chain.")]
Key = Annotated[Path | None, Option(help="The certificate's private key.")]
Listen = Annotated[str | None, Option(help="The IP address; at first 0.0.0.0.")]
HttpsPort = Annotated[int | None, Option(help="At first 443.")]
HttpPort = Annotated[int | None, Option(help="Redirects to HTTPS; at first 80.")]
Name = Annotated[str | None, Option(help="What the units' names begin with; at first bulkhead.")]
UseSystemd = Annotated[bool, Option(help="Without it, supervisord runs the services.")]


class Command(OperatorCommand):
    help = "Run in production: under systemd, with two host names and TLS."

    @command()
    def render(
        self,
        folder: Annotated[Path, Argument(help="A new or empty folder.")] = Path("bulkhead-deploy"),
        site_host: SiteHost = None,
        console_host: ConsoleHost = None,
        certificate: Certificate = None,
        key: Key = None,
        listen: Listen = None,
        port: HttpsPort = None,
        http_port: HttpPort = None,
        name: Name = None,
        systemd: UseSystemd = True,
        json: Json = False,
    ) -> None:
        """Write the systemd units and nginx's configuration to a folder, for review.

        It takes the options of `deploy apply`, and changes nothing in the installation.

        Example: bulkhead deploy render review --site-host www.example.com
        --console-host console.example.com --certificate fullchain.pem --key privkey.pem
        """
        home = self.installation()
        tls = production.TlsChoices(
            site_host, console_host, certificate, key, listen, port, http_port
        )
        changes = production.changes(home.config, tls, systemd=systemd, name=name)
        files = production.render(home, home.config.changed(**changes), folder)
        advice = "`bulkhead deploy apply` with the same options installs them."
        show({"files": files}, json, "\n".join([*map(str, files), advice]))

    @command()
    def apply(
        self,
        site_host: SiteHost = None,
        console_host: ConsoleHost = None,
        certificate: Certificate = None,
        key: Key = None,
        listen: Listen = None,
        port: HttpsPort = None,
        http_port: HttpPort = None,
        name: Name = None,
        systemd: UseSystemd = True,
        json: Json = False,
    ) -> None:
        """Install the units, turn TLS on, and start everything now and at every boot.

        The choices are remembered in bulkhead.yaml.

        Example: bulkhead deploy apply --site-host www.example.com
        --console-host console.example.com --certificate fullchain.pem --key privkey.pem
        """
        home = self.installation(must_exist=False)
        tls = production.TlsChoices(
            site_host, console_host, certificate, key, listen, port, http_port
        )
        changes = production.changes(home.config, tls, systemd=systemd, name=name)
        with progress_bar() as progress:
            status = lifecycle.up(home, changes, progress)
        show_status(status, json)
