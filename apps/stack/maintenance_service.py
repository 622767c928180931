"""The maintenance service. It runs as the operator, and only the Console can reach its socket."""

import socketserver
from collections.abc import Callable
from typing import Any

import django

from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.jsonable import dumps
from apps.stack import parts
from apps.stack.verification.report import verify

LONGEST_VERB = 64


class Handler(socketserver.StreamRequestHandler):
    timeout = 10

    def handle(self) -> None:
        verb = self.rfile.readline(LONGEST_VERB).decode(errors="replace").strip()
        if verb:
            self.wfile.write(dumps(answer(verb)).encode())


def answer(verb: str) -> dict[str, Any]:
    verbs: dict[str, Callable[[Home], Any]] = {"ping": lambda home: "pong", "verify": verify}
    for part in parts.installed():
        verbs.update(part.verbs())
    if verb not in verbs:
        return {"refusal": f"The maintenance service knows only {', '.join(verbs)}."}
    try:
        return {"result": verbs[verb](Home.current())}
    except Refusal as refusal:
        return {"refusal": str(refusal)}


def main() -> None:
    django.setup()
    path = Home.current().socket("maintenance")
    path.unlink(missing_ok=True)
    with socketserver.ThreadingUnixStreamServer(str(path), Handler) as server:
        path.chmod(0o660)
        server.serve_forever()


if __name__ == "__main__":
    main()
