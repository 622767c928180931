from itertools import islice

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from apps.console.pages import actor, page, staff_view
from apps.store import Unavailable, inbox, installation
from apps.store.records import NoticeId

SHOWN = 50


@staff_view()
def show(request: HttpRequest) -> HttpResponse:
    person, after = actor(request), request.GET.get("after", "")
    found = list(islice(inbox.notices(installation.current(), person, after=after), SHOWN + 1))
    context = {
        "rows": [(notice, notice.waits_for(person)) for notice in found[:SHOWN]],
        "next": found[SHOWN - 1].key if len(found) > SHOWN else "",
        "mails": settings.HOME.config.email is not None,
    }
    return page(request, "store/notices.html", "Notices", context)


@require_POST
@staff_view()
def read(request: HttpRequest) -> HttpResponse:
    notice = NoticeId(request.POST.get("notice", ""))
    marked = inbox.mark_read(installation.current(), notice, by=actor(request))
    if marked and marked.link and "open" in request.POST:
        return HttpResponseRedirect(marked.link)
    return redirect("store:notices")


@require_POST
@staff_view()
def read_all(request: HttpRequest) -> HttpResponse:
    newest = NoticeId(request.POST.get("newest", ""))
    inbox.mark_all_read(installation.current(), newest=newest, by=actor(request))
    return redirect("store:notices")


def unread(request: HttpRequest) -> int:
    """The sidebar is on every page, including the one that explains why the store is down."""
    try:
        return inbox.count_unread(installation.current(), actor(request))
    except Unavailable:
        return 0
