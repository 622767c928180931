"""The cards on the Console's first page."""

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.module_loading import import_string

from apps.core.errors import Refusal

#: In order, each card's template and the function that makes its context from the request.
CARDS = {
    "console/cards/services.html": "apps.console.cards.services_card",
    "console/cards/isolation.html": "apps.console.cards.isolation_card",
    "console/cards/waiting.html": "apps.console.cards.waiting_card",
    "workspace/activity_card.html": "apps.agent.views.card",
    "publishing/card.html": "apps.publishing.views.public_now",
    "console/cards/failures.html": "apps.console.cards.failures_card",
    "backups/card.html": "apps.backups.views.card",
    "tables/cards/tables.html": "apps.tables.views.browse.tables_card",
    "tables/cards/changes.html": "apps.tables.views.browse.changes_card",
}


def render_cards(request: HttpRequest) -> list[str]:
    return [_render(template, request) for template in CARDS]


def _render(template: str, request: HttpRequest) -> str:
    """A card that meets a lock, or a login that is full, must not take the others with it."""
    try:
        return render_to_string(template, import_string(CARDS[template])(request), request)
    except Refusal as refusal:
        return render_to_string("console/cards/unavailable.html", {"reason": str(refusal)})
