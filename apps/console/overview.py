"""The cards on the Console's first page. An app adds one with `@overview.card` in its admin."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest
from django.template.loader import render_to_string

from apps.core.errors import Refusal

Facts = Callable[[HttpRequest], dict[str, Any]]
_cards: dict[tuple[int, str], Facts] = {}


def card(template: str, *, position: int) -> Callable[[Facts], Facts]:
    def register(facts: Facts) -> Facts:
        _cards[position, template] = facts
        return facts

    return register


def render_cards(request: HttpRequest) -> list[str]:
    return [_render(key[1], _cards[key], request) for key in sorted(_cards)]


def _render(template: str, facts: Facts, request: HttpRequest) -> str:
    """A card that meets a lock, or a login that is full, must not take the others with it."""
    try:
        return render_to_string(template, facts(request), request)
    except Refusal as refusal:
        return render_to_string("console/cards/unavailable.html", {"reason": str(refusal)})
