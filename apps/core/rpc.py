"""Calling a function in another service, by HTTP on its Unix socket.

The socket's folder decides who may connect. `POST /do/NAME` takes the arguments as JSON and gives
the result as JSON, and each end checks what it receives against the function's annotations. A
parameter named `body` is a stream of bytes: the request is then chunked, with the JSON first.
A refusal comes back as a `RefusalReply`, and is raised again in the caller.
"""

import inspect
import re
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler
from itertools import chain
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from typing import Any, Literal, Self, TypeVar

from django.db import connections
from pydantic import BaseModel, Field, JsonValue, TypeAdapter, ValidationError, validate_call
from pydantic_core import to_json, to_jsonable_python

from apps.core import errors, hints
from apps.core.errors import InvalidInput, NotFound, Refusal
from apps.core.home import Home

T = TypeVar("T")

PREFIX = "/do/"
#: Marks a reply as a refusal, and holds its code.
REFUSAL_HEADER = "bulkhead-refusal"
#: A larger refusal keeps its wording, since a peer could make rewording multiply its size.
MAX_REWORDED_BYTES = 8000


class ServiceUnavailable(Refusal):
    code = "unavailable"

    @classmethod
    def of(cls, service: str, why: object) -> Self:
        return cls(
            f"The {service} service did not answer ({why}). See {hints.command('status')} and "
            f"{hints.command('logs', service)}."
        )


class UsedHint(BaseModel, defer_build=True):
    kind: Literal["option", "command"]
    name: str
    arguments: list[str]

    def reword(self) -> str:
        if self.kind == "option":
            return hints.option(self.name, *self.arguments[:1])
        return hints.command(self.name, *self.arguments)


class RecordedHints(hints.Hints):
    """A service words hints for the command line, and notes them for its caller to word anew."""

    def __init__(self) -> None:
        self.used: dict[str, UsedHint] = {}

    def option(self, name: str, value: object = None) -> str:
        text, values = super().option(name, value), [] if value is None else [str(value)]
        self.used[text] = UsedHint(kind="option", name=name, arguments=values)
        return text

    def command(self, name: str, *arguments: object) -> str:
        text = super().command(name, *arguments)
        self.used[text] = UsedHint(kind="command", name=name, arguments=list(map(str, arguments)))
        return text


class RefusalReply(BaseModel, defer_build=True):
    """It is sent as `{"error": …}`, where model SDKs look for a `type` and a `message`."""

    code: str = Field(alias="type")
    message: str
    field: str = ""
    facts: dict[str, JsonValue] = {}
    #: The refusal's class, and then its bases.
    classes: list[str] = []
    #: By their wording in the message.
    hints: dict[str, UsedHint] = {}

    @classmethod
    def dump(cls, refusal: Refusal, recorded: RecordedHints) -> bytes:
        message = str(refusal).encode(errors="backslashreplace").decode()
        reply = cls(
            type=refusal.code,
            message=message,
            field=refusal.field,
            facts=to_jsonable_python(refusal.facts),
            classes=[_dotted(each) for each in type(refusal).mro() if issubclass(each, Refusal)],
            hints={text: hint for text, hint in recorded.used.items() if text in message},
        )
        return to_json({"error": reply}, by_alias=True)

    @classmethod
    def load(cls, content: bytes, *, is_trusted: bool = True) -> Refusal:
        """The peer only chooses among the refusals that are loaded. None of their code runs."""
        reply = cls.model_validate(_adapter(dict[str, Any]).validate_json(content).get("error"))
        known = {
            _dotted(each): each
            for each in _subclasses(Refusal)
            if is_trusted or each.__module__ == errors.__name__
        }
        kind = next((known[name] for name in reply.classes if name in known), Refusal)
        message = reply.message
        if reply.hints and len(content) <= MAX_REWORDED_BYTES:
            longest_first = "|".join(map(re.escape, sorted(reply.hints, key=len, reverse=True)))
            message = re.sub(longest_first, lambda found: reply.hints[found[0]].reword(), message)
        refusal = kind.__new__(kind)
        Refusal.__init__(refusal, message, code=reply.code, field=reply.field)
        refusal.facts = reply.facts
        return refusal


@dataclass(frozen=True)
class Endpoint:
    """A service's socket, and the limits that both ends keep."""

    service: str
    max_request_bytes: int
    #: Set it where the caller does not trust the service, which then gives only plain refusals.
    max_reply_bytes: int | None = None
    #: How long the service waits for the next bytes of a request.
    read_seconds: float = 10
    #: Its folder under run/, if that is not named after the service.
    folder: str = ""

    def call(
        self, home: Home, function: Callable[..., T], arguments: dict[str, Any], *, seconds: float
    ) -> T:
        """Have the service run its own copy of `function`."""
        body, gives = arguments.pop("body", None), inspect.signature(function).return_annotation
        result: T = self.post(home, _dotted(function), arguments, gives, seconds=seconds, body=body)
        return result

    def post(
        self,
        home: Home,
        name: str,
        arguments: object,
        gives: type[T],
        *,
        seconds: float,
        body: Iterable[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> T:
        try:
            request = to_json(arguments)
        except ValueError:
            raise InvalidInput("That text is not UTF-8. Check the terminal's encoding.") from None
        content = request if body is None else chain([request], body)
        try:
            with closing(_UnixConnection(self._socket(home), seconds)) as connection:
                # A service that has stopped reading has said why.
                with suppress(BrokenPipeError, ConnectionResetError):
                    connection.request("POST", PREFIX + name, content, headers or {})
                response = connection.getresponse()
                if response.length is None:  # A chunk's own size could get past the limit.
                    raise HTTPException
                reply = response.read(self.max_reply_bytes)
            if response.getheader(REFUSAL_HEADER):
                raise RefusalReply.load(reply, is_trusted=self.max_reply_bytes is None)
            result: T = _adapter(gives).validate_json(reply)
        except (OSError, HTTPException, ValidationError) as error:
            why = (error.strerror or error) if isinstance(error, OSError) else "no valid reply"
            raise ServiceUnavailable.of(self.service, why) from error
        return result

    def server(
        self, home: Home, find: Callable[[str], Callable[..., object] | None]
    ) -> ThreadingUnixStreamServer:
        """`find` gives the function of that dotted name, if the service offers it."""
        path = self._socket(home)
        path.unlink(missing_ok=True)
        server = _Server(str(path), _Handler)
        server.endpoint, server.home, server.find = self, home, find
        path.chmod(0o660)
        return server

    def _socket(self, home: Home) -> Path:
        return home.socket(self.folder or self.service)


class _UnixConnection(HTTPConnection):
    def __init__(self, path: Path, seconds: float) -> None:
        super().__init__("localhost", timeout=seconds)
        self.path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(str(self.path))


class _Server(ThreadingUnixStreamServer):
    # A caller that finds the queue of a Unix socket full is refused, and not kept waiting.
    request_queue_size = 256
    endpoint: Endpoint
    home: Home
    find: Callable[[str], Callable[..., object] | None]

    def serve_forever(self, poll_interval: float = 3600) -> None:
        """A service ends by a signal, so it need not wake to look for `shutdown`."""
        super().serve_forever(poll_interval)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _Server

    def setup(self) -> None:
        super().setup()
        self.connection.settimeout(self.server.endpoint.read_seconds)

    def log_message(self, format: str, *args: Any) -> None:
        """There is no access log."""

    def do_GET(self) -> None:
        self._reply(HTTPStatus.OK if self.path == "/-/health" else HTTPStatus.NOT_FOUND, b"")

    def do_POST(self) -> None:
        recorded = RecordedHints()
        try:
            with hints.using(recorded):
                status, content, code = HTTPStatus.OK, to_json(self._run()), ""
        except Refusal as refusal:
            status, code = HTTPStatus.BAD_REQUEST, refusal.code
            content = RefusalReply.dump(refusal, recorded)
        finally:
            connections.close_all()
        self._reply(status, content, code)

    def _run(self) -> object:
        if (function := self.server.find(self.path.removeprefix(PREFIX))) is None:
            raise NotFound(
                f"The {self.server.endpoint.service} service has no such procedure. If Bulkhead "
                f"has been upgraded, restart it with {hints.command('up')}."
            )
        chunks = self._chunks()
        # A new one, since a `Home` keeps the configuration that it first read.
        supplied = {"home": Home(self.server.home.root), "body": chunks}
        try:
            arguments = _adapter(dict[str, Any]).validate_json(next(chunks, b""))
            # What the service supplies, no caller can.
            arguments |= {key: supplied[key] for key in supplied.keys() & function.__annotations__}
            return _validated(function)(**arguments)
        except ValidationError as error:
            raise InvalidInput.from_error(error) from None

    def _chunks(self) -> Iterator[bytes]:
        if length := self.headers["content-length"]:
            yield self._read(length, base=10)
            return
        while chunk := self._read(self.rfile.readline(20).decode("latin-1"), base=16):
            yield chunk
            self.rfile.readline(2)

    def _read(self, length: str, *, base: int) -> bytes:
        limit = self.server.endpoint.max_request_bytes
        with suppress(ValueError):
            if not 0 <= (size := int(length, base)) <= limit:
                raise InvalidInput(f"The request is larger than the limit of {limit:,} bytes.")
            if len(content := self.rfile.read(size)) == size:
                return content
        raise InvalidInput("Only part of the request arrived.")

    def _reply(self, status: HTTPStatus, content: bytes, refusal: str = "") -> None:
        self.send_response_only(status)
        self.send_header("connection", "close")
        self.send_header("content-length", str(len(content)))
        if refusal:
            self.send_header(REFUSAL_HEADER, refusal)
        with suppress(ConnectionError):  # The caller has stopped waiting.
            self.end_headers()
            self.wfile.write(content)


_validated: Callable[[Callable[..., object]], Callable[..., object]] = cache(validate_call)
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def _dotted(definition: Any) -> str:
    return f"{definition.__module__}.{definition.__qualname__}"


def _subclasses(base: type[T]) -> Iterator[type[T]]:
    for each in base.__subclasses__():
        yield each
        yield from _subclasses(each)
