"""What the Console's forms share."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from django.db import connections
from django.forms import BaseForm
from django.http import HttpRequest

from apps.console.hints import ConsoleHints
from apps.core import hints
from apps.core.actions import Confirm
from apps.core.errors import Refusal
from apps.core.surfaces import Database

_APPS = """
    SELECT nspname FROM pg_namespace
    WHERE nspowner = 'bulkhead_apps'::regrole AND nspname !~ '^(pg|bulkhead)_' ORDER BY 1
"""


class ConfirmationNeeded(Exception):
    """Middleware shows the question, with a form that posts the request again."""

    def __init__(self, question: str, digest: str) -> None:
        self.question, self.digest = question, digest


def confirmation(request: HttpRequest) -> Confirm:
    def confirm(question: str, shown: object = "", /) -> None:
        digest = hashlib.sha256(f"{question}\0{shown}".encode()).hexdigest()
        if request.POST.get("confirmed") != digest:
            raise ConfirmationNeeded(question, digest)

    return confirm


def existing_apps() -> list[str]:
    """For a form's choices."""
    with connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute(_APPS)
        return [name for (name,) in cursor]


@contextmanager
def refusals_shown_on(form: BaseForm, fields: Mapping[str, str] = {}) -> Iterator[None]:
    """Turn a refusal into an error beside its field, so that nothing that was typed is lost.

    `fields` has the form's field for each input that goes by another name.
    """
    fields = {name: name for name in form.fields} | dict(fields)
    labels = {name: form.fields[own].label for name, own in fields.items()}
    try:
        with hints.using(ConsoleHints(labels)):
            yield
    except Refusal as refusal:
        own = fields.get(refusal.field)
        form.add_error(own if own and not form[own].is_hidden else None, str(refusal))
