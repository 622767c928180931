import sys
from typing import Annotated

import typer
from django_typer.management import command
from typer import Option

from apps.console import staff
from apps.console.models import Staff
from apps.core.actors import Rank
from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
from apps.core.terminal import Json, print_table, show

PasswordStdin = Annotated[
    bool, Option("--password-stdin", help="Read the password from standard input.")
]


class Command(BulkheadCommand):
    help = "Manage the people who can log in to the Console."

    @command()
    def add(
        self,
        name: str,
        role: Annotated[Rank, Option(case_sensitive=False)] = Rank.MEMBER,
        email: str = "",
        password_stdin: PasswordStdin = False,
        json: Json = False,
    ) -> None:
        """Add a person. Example: bulkhead staff add ana --role admin"""
        by = self.begin(agent_may=False)
        person = staff.add(name, role, _password(password_stdin), email=email, by=by)
        show(_describe(person), json, f"Added {person} as {person.role}.")

    @command()
    def first(self, json: Json = False) -> None:
        """Add an owner with a random password, if nobody is there. Example: bulkhead staff first"""
        made = staff.add_first_owner(by=self.begin(agent_may=False))
        if made is None:
            hint = "Login:    as before; `bulkhead staff password NAME` sets a new password"
            show({"name": None, "password": None}, json, hint)
        else:
            name, password = made[0].username, made[1]
            text = f"Login:    {name}\nPassword: {password}  (shown only now)"
            show({"name": name, "password": password}, json, text)

    @command()
    def change(
        self,
        name: str,
        role: Annotated[Rank | None, Option(case_sensitive=False)] = None,
        active: Annotated[bool | None, Option("--enable/--disable", help="May log in.")] = None,
        email: str | None = None,
        json: Json = False,
    ) -> None:
        """Change a person's role or shut them out. Example: bulkhead staff change ana --disable"""
        by = self.begin(agent_may=False)
        person = staff.change(name, role=role, active=active, email=email, by=by)
        state = "can" if person.is_active else "cannot"
        show(_describe(person), json, f"{person} is {person.role} and {state} log in.")

    @command()
    def password(
        self, name: str, password_stdin: PasswordStdin = False, json: Json = False
    ) -> None:
        """Set a password and lift a lockout. Example: bulkhead staff password ana"""
        by = self.begin(agent_may=False)
        person = staff.change(name, password=_password(password_stdin), by=by)
        show(_describe(person), json, f"{person} has a new password.")

    @command("list")
    def list_staff(self, json: Json = False) -> None:
        """List everyone. Example: bulkhead staff list"""
        self.begin(agent_may=False)
        people = [_describe(person) for person in Staff.objects.all()]
        rows = [list(person.values()) for person in people]
        show(
            {"staff": people}, json, lambda: print_table(["name", "role", "email", "active"], rows)
        )


def _describe(person: Staff) -> dict[str, object]:
    return {
        "name": person.username,
        "role": person.role,
        "email": person.email,
        "active": person.is_active,
    }


def _password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    if not sys.stdin.isatty():
        raise Refusal("There is no terminal to ask for a password on. Use --password-stdin.")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
