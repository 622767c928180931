"""What a client calls by itself. None of it reads a cookie, so a page of any origin may too."""

from collections.abc import Callable
from functools import wraps
from http import HTTPStatus

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt

from apps.console import submissions
from apps.console.middleware import client_address
from apps.console.oauth import clients, metadata
from apps.core.errors import InvalidInput, Overloaded

View = Callable[[HttpRequest], HttpResponse]


def _endpoint(method: str) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @wraps(view)
        def answer(request: HttpRequest) -> HttpResponse:
            submissions.allow_repeat(request)  # Or an answer with secrets could be kept.
            if request.method == "OPTIONS":
                response = HttpResponse(status=HTTPStatus.NO_CONTENT)
                response["Access-Control-Allow-Methods"] = method
                response["Access-Control-Allow-Headers"] = "Authorization, *"
            elif request.method != method:
                response = _error(f"Use {method}.", HTTPStatus.METHOD_NOT_ALLOWED)
                response["Allow"] = f"{method}, OPTIONS"
            elif int(request.META.get("CONTENT_LENGTH") or 0) > clients.MAX_BYTES:
                too_large = f"Send at most {clients.MAX_BYTES:,} bytes."
                response = _error(too_large, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            else:
                response = view(request)
            response["Access-Control-Allow-Origin"] = "*"
            return response

        return login_not_required(csrf_exempt(never_cache(answer)))

    return decorate


@_endpoint("GET")
def protected_resource(request: HttpRequest) -> HttpResponse:
    return JsonResponse(metadata.protected_resource())


@_endpoint("GET")
def authorization_server(request: HttpRequest) -> HttpResponse:
    return JsonResponse(metadata.authorization_server())


@_endpoint("POST")
def register(request: HttpRequest) -> HttpResponse:
    if request.content_type != "application/json":
        return _error("Send application/json.", code="invalid_client_metadata")
    try:
        registered = clients.register(request.body, address=client_address(request))
    except InvalidInput as refusal:
        return _error(str(refusal), code=refusal.code)
    except Overloaded as refusal:
        response = _error(str(refusal), HTTPStatus.TOO_MANY_REQUESTS, "too_many_requests")
        response["Retry-After"] = int(clients.WINDOW.total_seconds())
        return response
    return JsonResponse(registered, status=HTTPStatus.CREATED)


@_endpoint("POST")
def token(request: HttpRequest) -> HttpResponse:
    from apps.console.oauth.server import Server

    return Server().create_token_response(request)


@_endpoint("POST")
def revoke(request: HttpRequest) -> HttpResponse:
    from apps.console.oauth.server import Server

    return Server().create_endpoint_response("revocation", request)


def _error(
    message: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST, code: str = "invalid_request"
) -> HttpResponse:
    return JsonResponse({"error": code, "error_description": message}, status=status)
