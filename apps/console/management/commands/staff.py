import sys
from typing import Annotated, Any

import typer
from django.utils import timezone
from django_typer.management import command
from typer import Option

from apps.console import staff
from apps.console.accounts import two_step
from apps.console.forms import existing_apps
from apps.console.models import Staff
from apps.core.actions import agreed
from apps.core.actors import StaffRole
from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
from apps.core.terminal import Json, print_table, show, warn
from apps.tables.names import parse_app

PasswordStdin = Annotated[
    bool, Option("--password-stdin", help="Read the password from standard input.")
]
Apps = Annotated[
    list[str] | None, Option("--app", help="Limit them to this app. Give it once for each.")
]


class Command(BulkheadCommand):
    help = "Manage the people who can log in to the Console."

    @command()
    def add(
        self,
        name: str,
        role: Annotated[StaffRole, Option(case_sensitive=False)] = StaffRole.MEMBER,
        email: str = "",
        apps: Apps = None,
        password_stdin: PasswordStdin = False,
        json: Json = False,
    ) -> None:
        """Add a person. Example: bulkhead staff add ana --role admin"""
        by = self.begin(agent_may=False)
        person = staff.add_staff(name, role, _password(password_stdin), email, _named(apps), by=by)
        show(_describe(person), json, f"Added {person} as {person.standing}.")

    @command()
    def invite(
        self,
        name: str,
        role: Annotated[StaffRole, Option(case_sensitive=False)] = StaffRole.MEMBER,
        email: str = "",
        apps: Apps = None,
        json: Json = False,
    ) -> None:
        """Add a person who chooses their own password. Example: bulkhead staff invite ana"""
        by = self.begin(agent_may=False)
        _show_link(staff.invite_staff(name, role, email, _named(apps), by=by), json)

    @command()
    def reset(self, name: str, json: Json = False) -> None:
        """Make a link for choosing a new password. Example: bulkhead staff reset ana"""
        _show_link(staff.reset_password(name, by=self.begin(agent_may=False)), json)

    @command("reset-two-step")
    def reset_two_step(self, name: str, json: Json = False) -> None:
        """Remove a lost authenticator app. Example: bulkhead staff reset-two-step ana"""
        person = two_step.reset_two_step(name, by=self.begin(agent_may=False))
        text = f"{person} can log in with the password and set up a new app."
        show(_describe(person), json, text)

    @command("two-step")
    def require_two_step(
        self,
        required: Annotated[
            bool | None, Option("--required/--optional", help="For everyone.")
        ] = None,
        json: Json = False,
    ) -> None:
        """Show or set whether logins need a code. Example: bulkhead staff two-step --required"""
        by = self.begin(agent_may=False)
        if required is not None:
            two_step.require_two_step(required, by=by)
        required = two_step.is_required()
        text = f"Two-step login is {'required' if required else 'optional'}."
        show({"required": required}, json, text)

    @command()
    def first(self, json: Json = False) -> None:
        """Add an owner with a random password, if nobody is there. Example: bulkhead staff first"""
        password = staff.add_first_owner(by=self.begin(agent_may=False))
        if password is None:
            hint = "Login:    as before; `bulkhead staff password NAME` sets a new password"
            show({"name": None, "password": None}, json, hint)
        else:
            text = f"Login:    {staff.FIRST_NAME}\nPassword: {password}  (shown only now)"
            show({"name": staff.FIRST_NAME, "password": password}, json, text)

    @command()
    def change(
        self,
        name: str,
        role: Annotated[StaffRole | None, Option(case_sensitive=False)] = None,
        active: Annotated[bool | None, Option("--enable/--disable", help="May log in.")] = None,
        email: str | None = None,
        apps: Apps = None,
        all_apps: Annotated[bool, Option("--all-apps", help="Lift the limit to some.")] = False,
        json: Json = False,
    ) -> None:
        """Change a role or apps, or shut out. Example: bulkhead staff change ana --disable"""
        by = self.begin(agent_may=False)
        person = staff.change_staff(
            name, role, active, email, apps=_named(apps), all_apps=all_apps, by=by, confirm=agreed
        )
        state = "can" if person.is_active else "cannot"
        show(_describe(person), json, f"{person} is {person.standing} and {state} log in.")

    @command()
    def password(
        self, name: str, password_stdin: PasswordStdin = False, json: Json = False
    ) -> None:
        """Set a password and lift a lockout. Example: bulkhead staff password ana"""
        by = self.begin(agent_may=False)
        person = staff.change_staff(name, password=_password(password_stdin), by=by, confirm=agreed)
        ended = "Any tokens, links and addresses for spreadsheets that they made have ended."
        show(_describe(person), json, f"{person} has a new password. {ended}")

    @command("list")
    def list_staff(self, json: Json = False) -> None:
        """List everyone. Example: bulkhead staff list"""
        people = [_describe(person) for person in staff.list_staff(by=self.begin(agent_may=False))]
        rows = [
            list((each | {"apps": ", ".join(each["apps"] or ["all"])}).values()) for each in people
        ]
        headers = ["name", "role", "email", "active", "invited", "two-step", "apps"]
        show({"staff": people}, json, lambda: print_table(headers, rows))


def _describe(person: Staff) -> dict[str, Any]:
    return {
        "name": person.username,
        "role": person.role,
        "email": person.email,
        "active": person.is_active,
        "invited": not person.has_usable_password(),
        "two_step": two_step.device_of(person) is not None,
        "apps": person.apps,
    }


def _named(apps: list[str] | None) -> list[str] | None:
    """An app may be given before it is made, but so may one that is misspelt."""
    names = [parse_app(app) for app in apps or ()]
    for app in sorted(set(names).difference(existing_apps())):
        warn(f"There is no app {app} yet.")
    return names or None


def _show_link(issued: staff.IssuedLink, as_json: bool) -> None:
    link, mailed = issued.link, issued.mailed
    if issued.fault:
        warn(issued.fault)
    lead = f"Mailed to {link.person.email}" if mailed else f"Give this link to {link.person}"
    until = timezone.localtime(link.expires_at)
    text = f"{lead}. It works once, until {until:%Y-%m-%d %H:%M %Z}:\n{issued.url}"
    details = {"url": issued.url, "expires_at": link.expires_at, "mailed": mailed}
    show(_describe(link.person) | details, as_json, text)


def _password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    if not sys.stdin.isatty():
        raise Refusal("There is no terminal to ask for a password on. Use --password-stdin.")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
