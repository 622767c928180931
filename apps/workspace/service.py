"""The one way into the workspace for a process that is not the agent's."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib import import_module
from typing import ParamSpec, TypeVar

from django.conf import settings

from apps.core.rpc import Endpoint
from apps.core.surfaces import Account

P = ParamSpec("P")
T = TypeVar("T")

MAX_BYTES = 16 * 2**20
TIMEOUT_SECONDS = 60
ENDPOINT = Endpoint("agent", MAX_BYTES, max_reply_bytes=MAX_BYTES, read_seconds=TIMEOUT_SECONDS)

_procedures: dict[str, Callable[..., object]] = {}


def as_agent(function: Callable[P, T]) -> Callable[P, T]:
    """Run it in place for the agent, and in the agent service for anyone else."""
    _procedures[f"{function.__module__}.{function.__name__}"] = function

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if settings.SURFACE is Account.AGENT:
            return function(*args, **kwargs)
        arguments = inspect.signature(function).bind(*args, **kwargs).arguments
        return ENDPOINT.call(settings.HOME, function, arguments, seconds=TIMEOUT_SECONDS)

    return call


def find(name: str) -> Callable[..., object] | None:
    """A module declares its procedures as it is loaded, which is when one is first called."""
    if name.startswith("apps.workspace."):
        with suppress(ModuleNotFoundError):
            import_module(name.rpartition(".")[0])
    return _procedures.get(name)
