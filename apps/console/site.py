"""The admin site, whose first page is an overview that the apps contribute cards to."""

from typing import Any

from django.http import HttpRequest
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.template.response import TemplateResponse
from django.utils.module_loading import import_string
from unfold.sites import UnfoldAdminSite

from apps.console.accounts.login import log_in
from apps.console.pages import actor, is_within_limits, open_to_limited
from apps.core.errors import Refusal

#: In order, each card's template and the function that makes its context from the request.
#: Someone who is limited to some apps is shown those that are `open_to_limited`.
CARDS = {
    "console/cards/services.html": "apps.console.cards.services_card",
    "console/cards/isolation.html": "apps.console.cards.isolation_card",
    "tables/cards/tables.html": "apps.tables.views.browse.tables_card",
    "tables/cards/views.html": "apps.tables.views.browse.views_card",
    "dashboards/card.html": "apps.publishing.dashboards.views.card",
    "console/cards/waiting.html": "apps.console.cards.waiting_card",
    "tables/cards/changes.html": "apps.tables.views.browse.changes_card",
    "workspace/activity_card.html": "apps.agent.views.card",
    "publishing/card.html": "apps.publishing.views.public_now",
    "backups/card.html": "apps.backups.views.card",
    "console/cards/failures.html": "apps.console.cards.failures_card",
}


class ConsoleSite(UnfoldAdminSite):
    index_title = "Overview"
    index_template = "console/overview.html"
    # The view itself, since middleware must see that it takes a password.
    login = staticmethod(log_in)  # type: ignore[assignment]
    logout = open_to_limited(UnfoldAdminSite.logout)
    i18n_javascript = open_to_limited(UnfoldAdminSite.i18n_javascript)
    catch_all_view = open_to_limited(UnfoldAdminSite.catch_all_view)

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        """Every page would list the models, and the sidebar has screens in their place."""
        return super().get_app_list(request, app_label) if app_label else []

    @open_to_limited
    def index(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> TemplateResponse:
        by = actor(request)
        theirs = (each for each in CARDS if is_within_limits(by, import_string(CARDS[each])))
        return super().index(request, {"cards": [render_card(each, request) for each in theirs]})

    @open_to_limited
    def password_change(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return redirect("accounts:password")

    password_change_done = password_change


def render_card(template: str, request: HttpRequest) -> str:
    """A card that meets a lock, or a login that is full, must not take the others with it."""
    try:
        return render_to_string(template, import_string(CARDS[template])(request), request)
    except Refusal as refusal:
        return render_to_string("console/cards/unavailable.html", {"reason": str(refusal)})
