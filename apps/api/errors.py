"""Every error as JSON, with the status that fits it."""

import logging
from http import HTTPStatus
from typing import Any

import psycopg
from django import db
from django.core import exceptions
from django.http import HttpResponse, UnreadablePostError
from django.http.multipartparser import MultiPartParserError
from ninja.errors import HttpError, ValidationError
from pydantic import Field

from apps.api import limits
from apps.api.bodies import Output, TooLarge, json_response
from apps.console.tokens.authentication import NotAuthenticated
from apps.core import hints
from apps.core.errors import InvalidInput, NotAllowed, NotFound, Outdated, Overloaded, Refusal
from apps.core.rpc import ServiceUnavailable
from apps.store.errors import Unavailable
from apps.tables.connections import QueryFailed

logger = logging.getLogger(__name__)


class Error(Output):
    code: str = Field(description="What programs go by.")
    message: str = Field(description="The cause and the way out, for people.")
    field: str | None = Field(description="The input at fault, if one is.")
    facts: dict[str, Any]


class TooManyCalls(Overloaded):
    code = "too_many_calls"


#: Whatever is in neither table is a 400.
_BY_CLASS = {
    NotAuthenticated: 401,
    NotAllowed: 403,
    NotFound: 404,
    Outdated: 409,
    TooLarge: 413,
    TooManyCalls: 429,
    Overloaded: 503,
    ServiceUnavailable: 503,
    Unavailable: 503,
}
_CODES = {
    403: "insufficient_privilege masked",
    405: "method_not_allowed",
    409: "cannot_undo deadlock_detected exclusion_violation exists findings foreign_key_violation "
    "held in_progress lock_not_available no_related_row serialization_failure slug_taken "
    "still_referred_to table_exists taken unique_violation",
    413: "too_large",
    422: "idempotency_key_reused",
    500: "unexpected",
    503: "not_running undelivered",
}
#: SQLSTATEs of the server's own faults: a lost connection, a full disk, a shutdown and so on.
_SERVER_FAULTS = ("08", "531", "532", "57P", "58")
_SOON_OVER = ("deadlock_detected", "in_progress", "lock_not_available", "serialization_failure")
_BY_CODE = {code: status for status, codes in _CODES.items() for code in codes.split()}


def response_to(refusal: Refusal) -> HttpResponse:
    by_class = (status for kind, status in _BY_CLASS.items() if isinstance(refusal, kind))
    status = _BY_CODE.get(refusal.code) or next(by_class, HTTPStatus.BAD_REQUEST)
    facts = {"field": refusal.field or None, "facts": refusal.facts}
    response = json_response({"code": refusal.code, "message": str(refusal)} | facts, status)
    if status == HTTPStatus.UNAUTHORIZED:
        response["WWW-Authenticate"] = "Bearer"
    elif status == HTTPStatus.METHOD_NOT_ALLOWED:
        response["Allow"] = refusal.facts["allowed"]
    elif status == HTTPStatus.SERVICE_UNAVAILABLE:
        response["Retry-After"] = "10"
    elif status == HTTPStatus.TOO_MANY_REQUESTS or refusal.code in _SOON_OVER:
        response["Retry-After"] = "1"
    return response


def as_refusal(error: BaseException) -> Refusal:
    match error:
        case QueryFailed() if _is_servers_fault(error):
            return Refusal(f"PostgreSQL failed: {error}", code="not_running", **error.facts)
        case Refusal():
            return error
        case HttpError() if error.__cause__:  # It stands for whatever the parser raised.
            return as_refusal(error.__cause__)
        case ValidationError():
            return _invalid(error.errors)
        case exceptions.RequestDataTooBig():
            return TooLarge(f"A body may have {limits.MAX_BODY_MB} MB. Send it in parts.")
        case exceptions.DisallowedHost():
            return Refusal("The Console does not go by that host name.")
        case (
            exceptions.SuspiciousOperation()
            | exceptions.BadRequest()
            | MultiPartParserError()
            | UnreadablePostError()
        ):
            return InvalidInput(f"The request cannot be read: {error}")
    logger.error("A call of the API failed", exc_info=error)
    if isinstance(error, db.OperationalError | psycopg.OperationalError):
        return Refusal("PostgreSQL did not answer. Try again in a moment.", code="not_running")
    message = f"An unexpected {type(error).__name__} stopped it. See {hints.command('logs')}."
    return Refusal(message, code="unexpected")


def _is_servers_fault(failure: QueryFailed) -> bool:
    """It may have come during the commit, so a 4xx would be untrue. A lost line has no SQLSTATE."""
    is_lost = isinstance(failure.error, psycopg.OperationalError) and not failure.error.sqlstate
    return is_lost or failure.facts.get("sqlstate", "").startswith(_SERVER_FAULTS)


def _invalid(findings: list[dict[str, Any]]) -> InvalidInput:
    """A place begins with the part of the request, and in the body goes on with its parameter."""
    told = {}
    for finding in findings[:10]:
        part, *place = finding["loc"]
        name = ".".join(map(str, place[1:] if part == "body" else place))[:200]
        fault = finding["msg"].removeprefix("Value error, ").removesuffix(".")
        if finding["type"] in ("model_type", "model_attributes_type") or not name:
            fault = "It must be a JSON object" if finding["type"] != "value_error" else fault
        fault += ". Send a multipart form, as `curl -F` does" * (part == "file")
        told[name] = f"{name or f'The {part}'}: {fault}"
    return InvalidInput("; ".join(told.values()) + ".", field=next(iter(told)))
