"""The API's URLs. An app names the `Router` of its `api.py` under API_ROUTERS in hooks.py.

    @router.post("/things/{name}", response=Thing)
    @idempotent
    def make_thing(request: ApiRequest, name: str, body: NewThing) -> Thing: ...

A route calls an action with `by=request.actor`, and lets its refusals pass.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn, cast

from django.http import HttpRequest
from django.urls import path
from ninja import NinjaAPI, Router
from ninja.operation import Operation
from ninja.security import HttpBearer

from apps.api import calls
from apps.api.bodies import ExactParser, ExactRenderer
from apps.api.limits import PREFIX
from apps.core.errors import InvalidInput
from apps.core.hooks import Hook

API_ROUTERS = Hook[Router]("API_ROUTERS")


class Token(HttpBearer):
    def __call__(self, request: HttpRequest) -> object:
        return self.authenticate(request, "")

    def authenticate(self, request: HttpRequest, token: str) -> object:
        return calls.admit(cast(calls.ApiRequest, request))


class Api(NinjaAPI):
    def on_exception(self, request: HttpRequest, exc: Any) -> NoReturn:
        """The handler answers, as it does for what goes wrong outside a route."""
        raise exc

    def get_openapi_operation_id(self, operation: Operation) -> str:
        return operation.view_func.__name__


def _strict(view: Callable[..., Any]) -> Callable[..., Any]:
    """django-ninja passes over an unknown parameter, and would do something else than was meant."""
    operation: Operation = vars(view)["_ninja_operation"]
    models = [each for each in operation.models if each.__ninja_param_source__ in ("query", "form")]
    lists = {name for each in models for name in each.__ninja_collection_fields__}
    known = {each.__ninja_param_source__: list(each.__ninja_flatten_map__) for each in models}

    def check(given: Any, source: str) -> None:
        for name, values in given.lists():
            if name not in known.get(source, ()):
                takes = ", ".join(known.get(source, ())) or "nothing there"
                unknown = f"This takes no {name[:100]!r} in its {source}. It takes {takes}."
                raise InvalidInput(unknown, field=name[:100])
            if len(values) > 1 and name not in lists:
                raise InvalidInput(f"Give {name} only once.", field=name)

    @wraps(view)
    def run(request: calls.ApiRequest, **arguments: Any) -> Any:
        request.arguments = arguments
        if not hasattr(view, "reads_own_query"):
            check(request.GET, "query")
        if "form" in known:
            check(request.POST, "form")
        return view(request, **arguments)

    return run


api = Api(
    title="Bulkhead",
    version="1",
    description="Send a token as `Authorization: Bearer TOKEN`. Decimals, and integers past 2^53, "
    "are strings. An error has a `code` for programs and a `message` for people.",
    auth=Token(),
    parser=ExactParser(),
    renderer=ExactRenderer(),
    openapi_url=None,
)
api.add_decorator(_strict)
for router in API_ROUTERS:
    api.add_router("", router)

urlpatterns = [path(PREFIX.removeprefix("/"), api.urls)]
