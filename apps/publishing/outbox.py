"""Carrying changes to site_db, which cannot share a transaction with console_db.

A change commits together with its row here, and the row goes once site_db has the change. The site
ignores a version that it has passed, so a row may be delivered twice, late, or by two at once.
"""

from django.db import DatabaseError, transaction
from django.db.models import F, QuerySet

from apps.core.surfaces import Database
from apps.publishing.models import Delivery, Publication, Revision
from apps.publishing.rendered_pages import RenderedPages
from apps.site import pages


def send(publication: Publication, revision: Revision | None, removed: list[str]) -> None:
    """Call it in the change's transaction. If this process dies, the worker delivers."""
    Delivery.objects.create(publication=publication, revision=revision, removed=removed)
    transaction.on_commit(_deliver_and_wait, using=Database.CONSOLE.alias, robust=True)


def deliver() -> None:
    _deliver(Delivery.objects.all())


def deliver_removals() -> None:
    """It does not wait for the commit, so that pages are gone before anyone is told that."""
    _deliver(Delivery.objects.filter(revision=None))
    pages.wait_until_visible()


def _deliver(waiting: QuerySet[Delivery]) -> None:
    for number in waiting.values_list("pk", flat=True):
        row = Delivery.objects.filter(pk=number)
        if found := row.values_list("revision__rendition", "removed").first():
            try:
                _apply(number, found[0] and RenderedPages.model_validate(found[0]), found[1])
            except DatabaseError as error:
                row.update(attempts=F("attempts") + 1, error=str(error).partition("\n")[0])
            else:
                row.delete()


def _apply(version: int, rendered: RenderedPages | None, removed: list[str]) -> None:
    # One transaction, so that visitors never meet half of a folder.
    with transaction.atomic(using=Database.SITE.alias):
        for copy in rendered.copies if rendered else ():
            pages.put(copy, version)
        for slug in removed:
            pages.remove(slug, version)


def _deliver_and_wait() -> None:
    deliver()
    pages.wait_until_visible()
