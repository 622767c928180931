"""The maintenance service. It runs as the operator, and only the Console can reach its socket."""

import socketserver
import threading
from collections.abc import Callable
from typing import Any

import django
from pydantic import ValidationError

from apps.core.errors import Refusal, describe_invalid
from apps.core.home import Home
from apps.core.jsonable import dumps
from apps.stack import parts, sessions, supervision, watchdog
from apps.stack.maintenance import Order
from apps.stack.verification import verify

MAX_VERB_LENGTH = 64
MAX_ORDER_LENGTH = 4096


class Handler(socketserver.StreamRequestHandler):
    timeout = 10

    def handle(self) -> None:
        if verb := self._line(MAX_VERB_LENGTH):
            self.wfile.write(dumps(answer(verb, lambda: self._line(MAX_ORDER_LENGTH))).encode())

    def _line(self, longest: int) -> str:
        return self.rfile.readline(longest).decode(errors="replace").strip()


def answer(verb: str, read_order: Callable[[], str] = str) -> dict[str, Any]:
    verbs: dict[str, Callable[[Home], Any]] = {
        "ping": lambda home: "pong",
        "verify": verify,
        "services": _service_states,
        "sessions": sessions.summaries,
    }
    orders: dict[str, type[Order]] = {"end-session": sessions.EndSession}
    for part in parts.installed():
        verbs.update(part.verbs())
        orders.update(part.orders())
    try:
        if verb in orders:
            verbs[verb] = orders[verb].model_validate_json(read_order()).carry_out
        if verb not in verbs:
            raise Refusal(f"The maintenance service knows only {', '.join([*verbs, *orders])}.")
        return {"result": verbs[verb](Home.current())}
    except ValidationError as error:
        return {"refusal": describe_invalid(error)}
    except Refusal as refusal:
        return {"refusal": str(refusal)}


def _service_states(home: Home) -> dict[str, str]:
    return {name: process.state for name, process in supervision.processes(home).items()}


def main() -> None:
    django.setup()
    home = Home.current()
    threading.Thread(target=watchdog.watch, args=[home], name="watchdog", daemon=True).start()
    path = home.socket("maintenance")
    path.unlink(missing_ok=True)
    with socketserver.ThreadingUnixStreamServer(str(path), Handler) as server:
        path.chmod(0o660)
        server.serve_forever()


if __name__ == "__main__":
    main()
