"""Who makes a call, and its turn among the others."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

from django.http import HttpRequest

from apps.agent import conversations
from apps.agent.admission import Bearer
from apps.api import limits
from apps.api.errors import TooManyCalls
from apps.console.tokens.authentication import NotAuthenticated, authenticate
from apps.console.tokens.models import Token
from apps.core.actors import Actor

View = TypeVar("View", bound=Callable[..., Any])


class ApiRequest(HttpRequest):
    token: Token
    actor: Actor
    #: What the route was given, for Activity.
    arguments: dict[str, Any]
    #: Closed once the response has been sent.
    slots: ExitStack


class Queue:
    """Lets a few calls run at once, in the order in which they came.

    One that waits holds a thread of the Console's, behind which its people wait. So it is refused
    once it is old, and at once if nothing moves.
    """

    def __init__(self, size: int, what: str) -> None:
        self.free, self.moved_at = threading.Semaphore(size), 0.0
        self.refusal = f"The most {what} is {size}, and those under way are taking long."

    @contextmanager
    def turn(self, arrived_at: float) -> Iterator[None]:
        def patience() -> float:
            ends = (arrived_at + limits.WAIT_SECONDS, self.moved_at + limits.STALL_SECONDS)
            return max(min(ends) - time.time(), 0)

        while not self.free.acquire(timeout=patience()):
            if not patience():
                raise TooManyCalls(f"{self.refusal} Try again in a moment.")
        self.moved_at = time.time()
        try:
            yield
        finally:
            self.moved_at = time.time()
            self.free.release()


_queues: dict[tuple[str, str], Queue] = {}


def bearer_token(request: HttpRequest) -> str:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise NotAuthenticated("Send a token, in the header `Authorization: Bearer TOKEN`.")
    return secret.strip()


def admit(request: ApiRequest) -> Token:
    """Find the request's actor, and wait for its turn."""
    if not hasattr(request, "token"):
        request.token = authenticate(bearer_token(request))
        request.actor = by = request.token.actor
        take_turn(request, by.name)
        if by.is_agent:
            bearer = Bearer(actor=by, issued_at=request.token.created_at)
            request.actor = replace(by, conversation=_conversation(bearer, int(time.time() / 60)))
    return request.token


def take_turn(
    request: ApiRequest,
    caller: str,
    what: str = "calls",
    each: int = limits.RUNNING_EACH,
    in_all: int = limits.RUNNING_IN_ALL,
) -> None:
    """Hold one of the caller's places, and one of everyone's, until the response has been sent."""
    # nginx sets it, so the time in the server's own queue counts too.
    arrived_at = float(request.headers.get("X-Request-Start") or time.time())
    for whose, size, words in ((caller, each, "for one token"), ("", in_all, "for all tokens")):
        key = (what, whose)
        queue = _queues.get(key) or _queues.setdefault(key, Queue(size, f"{what} at once {words}"))
        request.slots.enter_context(queue.turn(arrived_at))


def reads_own_query(view: View) -> View:
    """For a route whose parameters cannot be declared. It must refuse the unknown ones itself."""
    vars(view)["reads_own_query"] = True
    return view


@lru_cache(256)
def _conversation(bearer: Bearer, minute: int) -> str:
    """The one that the token has over MCP too. To note each call in it would make paging slow."""
    return conversations.join(bearer).conversation
