"""The agent service. It runs as the agent, and only the Console can reach its socket."""

import logging
import socketserver
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial

from django.conf import settings
from django.db import connections
from pydantic import ValidationError, validate_call

from apps.core.errors import NotFound, Refusal, describe_invalid
from apps.workspace import briefing, notes, service, skills
from apps.workspace.jobs import running
from apps.workspace.service import Call, Reply

logger = logging.getLogger(__name__)

CHUNK_BYTES = 2**20
CHORE_SECONDS = 5
CHORES: tuple[Callable[[], object], ...] = (
    notes.update_progress,
    briefing.write,
    skills.record,
    running.close_interrupted,
)


class Server(socketserver.ThreadingUnixStreamServer):
    # A caller that finds the queue of a Unix socket full is refused, and not kept waiting.
    request_queue_size = 256


class Handler(socketserver.StreamRequestHandler):
    timeout = service.TIMEOUT_SECONDS

    def handle(self) -> None:
        if line := self.rfile.readline(service.MAX_LINE_LENGTH):
            reply = answer(line, iter(partial(self.rfile.read, CHUNK_BYTES), b""))
            connections.close_all()
            self.wfile.write(reply.model_dump_json().encode() + b"\n")


def answer(line: bytes, body: Iterable[bytes]) -> Reply:
    if line == b"ping\n":
        return Reply(result="pong")
    try:
        call = Call.model_validate_json(line)
        if call.verb not in service.VERBS:
            raise Refusal("The agent service is older than this command. Restart Bulkhead.")
        function = service.VERBS[call.verb]
        streamed = {"body": body} if "body" in function.__annotations__ else {}
        return Reply(result=validate_call(function)(**call.arguments | streamed))
    except ValidationError as error:
        return Reply(refusal=describe_invalid(error))
    except Refusal as refusal:
        return Reply(refusal=str(refusal), not_found=isinstance(refusal, NotFound))


def do_chores() -> None:
    """For ever. A chore that fails, as while PostgreSQL is down, is logged once and tried again."""
    faults: dict[object, str] = {}
    while True:
        for chore in CHORES:
            try:
                chore()
                faults.pop(chore, None)
            except Exception as error:
                if faults.get(chore) != str(error):
                    logger.warning("%s failed: %s", chore.__module__, error)
                faults[chore] = str(error)
                connections.close_all()
        time.sleep(CHORE_SECONDS)


def serve() -> None:
    try:
        briefing.prepare_workspace()
    except Refusal as refusal:
        logger.warning("%s", refusal)
    threading.Thread(target=do_chores, daemon=True).start()
    path = settings.HOME.socket(service.NAME)
    path.unlink(missing_ok=True)
    with Server(str(path), Handler) as server:
        path.chmod(0o660)
        server.serve_forever()
