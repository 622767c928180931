"""Exact JSON, both ways: no number passes through a float."""

import json
from collections import Counter
from decimal import Decimal
from typing import Annotated, Any, NoReturn

from django.http import HttpRequest, HttpResponse
from ninja.parser import Parser
from ninja.renderers import BaseRenderer
from pydantic import BaseModel, ConfigDict, Field

from apps.api import limits
from apps.core.errors import InvalidInput, Refusal
from apps.core.jsonable import dumps
from apps.core.text import UNSTORABLE

#: The number of a change, a request or a revision.
Number = Annotated[int, Field(ge=1, le=2**53)]


class Input(BaseModel):
    """A misspelt `dry_run` must not be passed over, nor "no" be taken for true."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Output(BaseModel):
    model_config = ConfigDict(
        from_attributes=True, json_schema_serialization_defaults_required=True
    )


class TooLarge(Refusal):
    code = "too_large"


class BadJson(InvalidInput):
    code = "bad_json"


class ExactParser(Parser):
    """A number with a point or an exponent comes as a `Decimal`."""

    def parse_body(self, request: HttpRequest) -> Any:
        try:
            document = json.loads(
                request.body.decode("utf-8-sig"),
                parse_float=_decimal,
                parse_constant=_no_constant,
                object_pairs_hook=_object,
            )
        except UnicodeDecodeError as error:
            raise BadJson(f"The body is not UTF-8, at byte {error.start + 1:,}.") from None
        except json.JSONDecodeError as error:
            raise BadJson(f"The body is not JSON. {error}.") from None
        except RecursionError:
            raise _too_deep() from None
        except (ValueError, ArithmeticError):
            raise BadJson("A number in the body has too many digits.") from None
        _check([document], ())
        return document


class ExactRenderer(BaseRenderer):
    media_type = "application/json"

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        return _encode(data)


def json_response(data: Any, status: int = 200) -> HttpResponse:
    """For a route that does without the check against its schema, which takes time."""
    return HttpResponse(_encode(data), "application/json; charset=utf-8", status=status)


def _encode(data: Any) -> bytes:
    return dumps(data).encode(errors="backslashreplace")


def _decimal(text: str) -> Decimal:
    if abs(int(text.lower().partition("e")[2] or 0)) > limits.MAX_EXPONENT:
        raise BadJson(f"The exponent of a number may be {limits.MAX_EXPONENT:,} at most.")
    return Decimal(text)


def _no_constant(name: str) -> NoReturn:
    raise BadJson(f'{name} is not JSON. Send it as the string "{name}".')


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise BadJson(f"An object in the body has {name[:100]!r} twice.")
    return found


def _check(container: list[Any] | dict[str, Any], place: tuple[object, ...]) -> None:
    if len(place) > limits.MAX_DEPTH:
        raise _too_deep()
    for key, value in container.items() if isinstance(container, dict) else enumerate(container):
        if any(isinstance(text, str) and UNSTORABLE.search(text) for text in (key, value)):
            name = ".".join(map(str, (*place, key)[1:]))[:200]
            fault = "has a NUL or half of a surrogate pair, which PostgreSQL cannot store"
            raise InvalidInput(f"{name or 'The body'} {fault}.", field=name)
        if isinstance(value, dict | list):
            _check(value, (*place, key))


def _too_deep() -> TooLarge:
    return TooLarge(f"JSON may be nested {limits.MAX_DEPTH} deep.")
