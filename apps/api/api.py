"""The routes that are about the API itself."""

from datetime import datetime
from functools import cache
from typing import Any

from django.http import HttpResponse
from ninja import Router
from pydantic import Field

from apps.api.bodies import Output, json_response
from apps.api.calls import ApiRequest
from apps.api.errors import Error
from apps.api.idempotency import AlreadyDone
from apps.api.limits import PREFIX
from apps.core.actors import Clearance, StaffRole

router = Router(tags=["Token"])

#: In the order in which the Console lists them.
TAGS = ["Token", "Tables", "Rows", "SQL", "Import", "Changes", "Pages", "Requests"]


class Me(Output):
    name: str
    owner: str
    is_agent: bool
    role: StaffRole
    read_only: bool
    apps: list[str] | None = Field(description="The only apps that it may use. Null is all.")
    unmasked: Clearance = Field(description="The highest label whose columns it sees unmasked.")
    expires_at: datetime | None


@router.get("/me", response=Me, summary="Who am I")
def who_am_i(request: ApiRequest) -> Me:
    """The token's rights as they are now, which are never more than its owner's."""
    by, token = request.actor, request.token
    return Me(
        name=by.name,
        owner=token.owner_name,
        is_agent=by.is_agent,
        role=by.rank,
        read_only=by.is_read_only,
        apps=by.app_list,
        unmasked=by.clearance,
        expires_at=token.expires_at,
    )


@router.get("/openapi.json", auth=None, include_in_schema=False)
def openapi(request: ApiRequest) -> HttpResponse:
    """It is the same for every installation, and so needs no token."""
    return json_response(document())


@cache
def document() -> dict[str, Any]:
    from apps.api.routes import api  # Which imports this module.

    found = api.get_openapi_schema(path_prefix=PREFIX)

    def named(model: type[Output]) -> dict[str, str]:
        schema = model.model_json_schema(mode="serialization")
        found["components"]["schemas"][model.__name__] = schema
        return {"$ref": f"#/components/schemas/{model.__name__}"}

    error = {"content": {"application/json": {"schema": named(Error)}}}
    for operation in (each for path in found["paths"].values() for each in path.values()):
        responses = operation["responses"]
        responses["4XX"] = error | {"description": "It was refused, and nothing has changed."}
        responses["5XX"] = error | {"description": "The server is busy, or has failed."}
        if operation.pop("x-makes-change", False):
            body = responses[200]["content"]["application/json"]
            usual = body["schema"].get("anyOf", [body["schema"]])
            body["schema"] = {"anyOf": [*usual, named(AlreadyDone)]}
    return found | {"tags": [{"name": tag} for tag in TAGS]}
