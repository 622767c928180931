"""The cards on the Console's first page. An app adds one with `@overview.card` in its admin."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest
from django.template.loader import render_to_string

Facts = Callable[[HttpRequest], dict[str, Any]]
_cards: dict[tuple[int, str], Facts] = {}


def card(template: str, *, position: int) -> Callable[[Facts], Facts]:
    def register(facts: Facts) -> Facts:
        _cards[position, template] = facts
        return facts

    return register


def render_cards(request: HttpRequest) -> list[str]:
    return [
        render_to_string(template, _cards[position, template](request), request)
        for position, template in sorted(_cards)
    ]
