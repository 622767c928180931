"""Views that the Console's own scripts call. They get JSON in the field `payload` of a form."""

from collections.abc import Callable
from functools import wraps
from http import HTTPStatus
from typing import Any, Concatenate, ParamSpec, TypeVar

import msgspec
from django.http import HttpRequest, HttpResponse
from pydantic import BaseModel, ValidationError

from apps.console.forms import ConfirmationNeeded
from apps.core.errors import InvalidInput, NotAllowed, NotFound, Overloaded, Refusal

P = ParamSpec("P")
Model = TypeVar("Model", bound=BaseModel)

_STATUSES = {
    NotAllowed: HTTPStatus.FORBIDDEN,
    NotFound: HTTPStatus.NOT_FOUND,
    Overloaded: HTTPStatus.SERVICE_UNAVAILABLE,
    Refusal: HTTPStatus.BAD_REQUEST,
}


def answers_json(
    view: Callable[Concatenate[HttpRequest, P], Any],
) -> Callable[Concatenate[HttpRequest, P], HttpResponse]:
    """A refusal is `{message, code, field, …facts}`, and a question `{question, digest}`."""

    @wraps(view)
    def answer(request: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponse:
        try:
            document, status = view(request, *args, **kwargs), HTTPStatus.OK
        except ConfirmationNeeded as needed:
            document, status = vars(needed), HTTPStatus.CONFLICT
        except Refusal as refusal:
            document = refusal.facts | {
                "message": str(refusal),
                "code": refusal.code,
                "field": refusal.field,
            }
            status = next(each for kind, each in _STATUSES.items() if isinstance(refusal, kind))
        return HttpResponse(msgspec.json.encode(document), "application/json", status=status)

    return answer


def payload(request: HttpRequest, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(request.POST.get("payload", ""))
    except ValidationError as error:
        raise InvalidInput.from_error(error) from None
