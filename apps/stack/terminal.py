"""What the operator's commands share."""

from django.conf import settings
from django.utils import timezone

from apps.core import identity
from apps.core.commands import BulkheadCommand
from apps.core.errors import NotAllowed
from apps.core.home import Home
from apps.core.surfaces import Account, Mode
from apps.core.terminal import print_table, show
from apps.stack.lifecycle import StackStatus

MODES = {
    Mode.ISOLATED: "isolated (each surface has an OS user of its own)",
    Mode.SINGLE_USER: (
        "single-user (roles and grants stop accidents, but not a compromised process or an "
        "agent with a shell; an installation made by root does)"
    ),
}


class OperatorCommand(BulkheadCommand):
    def installation(self, *, must_exist: bool = True) -> Home:
        home: Home = settings.HOME
        if settings.SURFACE is Account.AGENT:
            raise NotAllowed("The agent may not run this command. Ask the operator to.")
        if must_exist:
            home.require()
        identity.require(home, Account.OPERATOR)
        return home


def show_status(status: StackStatus, as_json: bool) -> None:
    def draw() -> None:
        rows = [(each.name, each.state, each.pid) for each in status.services]
        print_table(["service", "state", "pid"], rows)
        print(f"\nMode:     {MODES[status.mode]}\nRun by:   {status.supervisor}")
        print(f"Home:     {status.home}")
        print(f"Console:  {status.console_url}\nSite:     {status.site_url}")
        print()
        for each in status.safeguards:
            when = f", {timezone.localtime(each.at):%Y-%m-%d %H:%M %Z}" if each.at else ""
            print(f"{each.name.capitalize()}: {each.state}{when}. {each.detail}".rstrip())
        if upgrade := status.upgrade:
            print(f"\nUpgraded from {upgrade.from_version}, and verified.")
            print(f"The data as it was before is in {upgrade.backup}.")

    show(status, as_json, draw)
