"""The one way into the workspace for a process that is not the agent's.

A function marked `@as_agent` runs in place for the agent, and in the agent service for anyone
else. A request is one line of JSON, which a file's bytes may follow. The reply is one line too.
"""

import inspect
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from django.conf import settings
from pydantic import BaseModel, TypeAdapter, ValidationError

from apps.core.errors import NotFound, Refusal
from apps.core.surfaces import Account

P = ParamSpec("P")
T = TypeVar("T")

NAME = "agent"
MAX_LINE_LENGTH = 16 * 2**20
TIMEOUT_SECONDS = 60

VERBS: dict[str, Callable[..., Any]] = {}


class Unreachable(Refusal):
    """The agent service gave no usable answer."""


class Call(BaseModel):
    verb: str
    arguments: dict[str, Any] = {}


class Reply(BaseModel):
    result: Any = None
    refusal: str | None = None
    not_found: bool = False


def as_agent(function: Callable[P, T]) -> Callable[P, T]:
    """Arguments and result are checked against the annotations. `body` is streamed, in chunks."""
    verb = f"{function.__module__}.{function.__name__}"
    VERBS[verb] = function

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if settings.SURFACE is Account.AGENT:
            return function(*args, **kwargs)
        signature = inspect.signature(function)
        arguments = signature.bind(*args, **kwargs).arguments
        body = arguments.pop("body", ())
        request = _as_line(verb, arguments)
        try:
            result = _ask(request, body)
            return TypeAdapter[T](signature.return_annotation).validate_python(result)
        except (OSError, ValidationError) as error:
            why = (error.strerror or error) if isinstance(error, OSError) else "no valid reply"
            raise Unreachable(
                f"The agent service did not answer ({why}). See `bulkhead status` and "
                "`bulkhead logs agent`."
            ) from error

    return call


def _as_line(verb: str, arguments: dict[str, Any]) -> bytes:
    try:
        return Call(verb=verb, arguments=arguments).model_dump_json().encode() + b"\n"
    except ValueError:
        raise Refusal("That text is not UTF-8. Check the terminal's encoding.") from None


def _ask(request: bytes, body: Iterable[bytes]) -> Any:
    with socket.socket(socket.AF_UNIX) as service:
        service.settimeout(TIMEOUT_SECONDS)
        service.connect(str(settings.HOME.socket(NAME)))
        # A service that has stopped reading has said why.
        with suppress(BrokenPipeError, ConnectionResetError):
            service.sendall(request)
            for chunk in body:
                service.sendall(chunk)
            service.shutdown(socket.SHUT_WR)
        with service.makefile("rb") as replies:
            reply = Reply.model_validate_json(replies.readline(MAX_LINE_LENGTH))
    if reply.refusal is not None:
        raise (NotFound if reply.not_found else Refusal)(reply.refusal)
    return reply.result
