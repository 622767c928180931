"""What the Console's forms share."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.forms import BaseForm

from apps.core.errors import Refusal


@contextmanager
def refusals_shown_on(form: BaseForm) -> Iterator[None]:
    """Turn a refusal into an error on the form, so that nothing that was typed is lost."""
    try:
        yield
    except Refusal as refusal:
        form.add_error(None, str(refusal))
