from typing import Annotated

from typer import Argument, Option

from apps.core.errors import Refusal
from apps.core.terminal import Json, show
from apps.stack import logs
from apps.stack.terminal import OperatorCommand


class Command(OperatorCommand):
    help = """Print the end of the services' logs.

    Example: bulkhead logs console --follow
    """

    def handle(
        self,
        service: Annotated[str | None, Argument(help="A name from `status`.")] = None,
        lines: Annotated[int, Option("--lines", "-n", min=0, help="Lines of each log.")] = 20,
        follow: Annotated[bool, Option("--follow", "-f", help="Keep printing.")] = False,
        json: Json = False,
    ) -> None:
        home = self.installation()
        names = logs.select(home, service)
        if follow and json:
            raise Refusal("--json prints one document, so it cannot be used with --follow.")
        if follow:
            logs.follow(home, names, lines)
            return
        tails = {name: logs.tail(home, name, lines) for name in names}
        text = "\n".join(f"{name:<11} | {line}" for name in names for line in tails[name])
        show({"logs": tails}, json, text or "The logs are empty.")
