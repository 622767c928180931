"""How the Console has the maintenance service do work that needs the operator's rights."""

import inspect
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from django.conf import settings

from apps.core.home import Home
from apps.core.hooks import Hook
from apps.core.rpc import Endpoint
from apps.core.surfaces import Account

P = ParamSpec("P")
T = TypeVar("T")

ENDPOINT = Endpoint("maintenance", max_request_bytes=4096)
#: All that the service runs. Each is given the service's own `home`. Its other parameters name
#: things that the operator knows, and never a path or SQL.
PROCEDURES = Hook[Callable[..., Any]]("MAINTENANCE_PROCEDURES")


def as_operator(
    function: Callable[Concatenate[Home, P], T], *, seconds: float = 300
) -> Callable[Concatenate[Home, P], T]:
    """One of `PROCEDURES`, run in place for the operator and in the service for the Console."""

    def call(home: Home, /, *args: P.args, **kwargs: P.kwargs) -> T:
        arguments = inspect.signature(function).bind(home, *args, **kwargs).arguments
        return ENDPOINT.call(arguments.pop("home"), function, arguments, seconds=seconds)

    return function if settings.SURFACE is Account.OPERATOR else call
