from typing import Annotated

from typer import Argument, Option

from apps.core.errors import NotFound, Refusal
from apps.core.terminal import Json, show
from apps.stack import supervision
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
        supervisor = supervision.of(self.installation())
        known = supervisor.log_names()
        if service is not None and service not in known:
            raise NotFound(f"There is no service {service!r}. Choose from {', '.join(known)}.")
        names = [service] if service else known
        if follow and json:
            raise Refusal("--json prints one document, so it cannot be used with --follow.")
        if follow:
            supervisor.follow(names, lines)
            return
        tails = {name: supervisor.tail(name, lines) for name in names}
        text = "\n".join(f"{name:<11} | {line}" for name in names for line in tails[name])
        show({"logs": tails}, json, text or "The logs are empty.")
