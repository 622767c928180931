from django.conf import settings
from django.http import HttpRequest, HttpResponse

from apps.api.limits import PREFIX
from apps.console import pages


@pages.staff_view(limited=True)
def explorer(request: HttpRequest) -> HttpResponse:
    """Its calls carry the token that is typed into it, and never the login."""
    context = pages.rights(request) | {"prefix": PREFIX, "console_url": settings.CONSOLE_URL}
    return pages.page(request, "api/explorer.html", "REST API", context)
