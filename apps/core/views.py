"""What a monitor or a load balancer asks of the site and the Console."""

from http import HTTPStatus

from django.conf import settings
from django.db import Error, connections
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache

from apps.core.surfaces import Database

#: A replica that has lost its primary may hold a page that has since been taken down.
_IS_CURRENT = "SELECT NOT pg_is_in_recovery() OR EXISTS (SELECT FROM pg_stat_wal_receiver)"


@never_cache
def health(request: HttpRequest) -> HttpResponse:
    """Answers whenever this process does."""
    return HttpResponse("ok", content_type="text/plain")


@never_cache
def ready(request: HttpRequest) -> HttpResponse:
    """Succeeds while every database that this surface cannot serve without is fit to be read."""
    states = {database.value: _state(database) for database in settings.READY_DATABASES}
    is_ready = set(states.values()) == {"ok"}
    status = HTTPStatus.OK if is_ready else HTTPStatus.SERVICE_UNAVAILABLE
    return JsonResponse({"ready": is_ready, "databases": states}, status=status)


def _state(database: Database) -> str:
    connection = connections[database.alias]
    if connection.connection and not connection.is_usable():
        connection.close()
    try:
        with connection.cursor() as cursor:
            cursor.execute(_IS_CURRENT)
            return "ok" if cursor.fetchone() == (True,) else "not streaming"
    except Error:
        return "unreachable"
