from typing import Annotated

from django_typer.management import command, initialize
from typer import Argument, Option

from apps.core.commands import BulkheadCommand
from apps.workspace import shell


class Command(BulkheadCommand):
    help = "Run an agent, such as pi, in the workspace."

    @initialize()
    def keep_subcommands(self) -> None:
        # Without this, Typer would make the only subcommand the command itself.
        pass

    @command(context_settings={"allow_interspersed_args": False})
    def run(
        self,
        program: Annotated[list[str], Argument(metavar="-- COMMAND")],
        env: Annotated[
            list[str] | None, Option(metavar="NAME", help="Pass this variable on to it too.")
        ] = None,
    ) -> None:
        """Run a program as the agent, in its workspace. Example: bulkhead agent run -- pi"""
        shell.run(program, env or [])
