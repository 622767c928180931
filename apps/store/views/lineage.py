from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from apps.console.pages import page, staff_view
from apps.store import installation, lineage, retention
from apps.store.namespaces import Namespace
from apps.tables.ancestry import Ancestry


@staff_view()
def index(request: HttpRequest) -> HttpResponse:
    store = installation.current()
    context = {"tables": Ancestry(store).tables(), "pages": list(lineage.publications(store))}
    return page(request, "store/origins.html", "Lineage", context)


@staff_view()
def show(request: HttpRequest, name: str) -> HttpResponse:
    """`name` is a table's, which has a dot, or a page's slug, which has none."""
    store = installation.current()
    if "." in name:
        publication, chains = None, [Ancestry(store).of_table(name)]
    else:
        publication = lineage.last_publication(store, name)
        chains = Ancestry(store).of_page(publication) if publication else []
    shown = [each.origin.key for chain in chains for each in chain.sources]
    shown += [each.key for chain in chains for each in chain.pages]
    context = {
        "publication": publication,
        "chains": chains,
        "by_agent": installation.added_by_agent(shown),
        "kept": retention.describe(settings.HOME.config.store.retention, Namespace.LINEAGE),
    }
    trail = [("Lineage", reverse("store:origins"))]
    return page(request, "store/lineage.html", f"Where {name} came from", context, trail=trail)
