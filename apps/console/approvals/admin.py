from functools import cached_property

from django.contrib import admin
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string

from apps.console.approvals import kinds
from apps.console.approvals.models import UNDECIDED, Request
from apps.console.model_admin import ConsoleModelAdmin
from apps.console.pages import actor
from apps.console.tokens.models import Token


class InboxAdmin(ConsoleModelAdmin):
    model = Request
    title = "Inbox"
    limited = True
    change_list_template = "approvals/inbox.html"
    list_display = ["__str__", "status", "noun", "asked"]
    is_decided = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Request]:
        found = Request.objects.visible_to(actor(request))
        select = found.exclude if self.is_decided else found.filter
        return select(state__in=UNDECIDED)

    @admin.display(description="State", ordering="state")
    def status(self, asked: Request) -> str:
        return render_to_string("approvals/state.html", {"asked": asked})

    @admin.display(description="Kind", ordering="kind")
    def noun(self, asked: Request) -> str:
        return getattr(kinds.all_kinds().get(asked.kind), "noun", asked.kind)

    @admin.display(ordering="asked_at")
    def asked(self, asked: Request) -> str:
        token = self.tokens.get(asked.asked_by)
        whose = f" ({token.described})" if token else ""
        return f"{asked.asked_by}{whose}, {naturaltime(asked.asked_at)}"

    @cached_property
    def tokens(self) -> dict[str, Token]:
        return {token.name: token for token in Token.objects.all()}


class DecidedAdmin(InboxAdmin):
    list_display = [*InboxAdmin.list_display, "decided"]
    search_fields = ["title", "asked_by"]
    is_decided = True

    @admin.display(ordering="decided_at")
    def decided(self, asked: Request) -> str:
        when = str(naturaltime(asked.decided_at)) if asked.decided_at else ""
        return ", ".join(filter(None, [asked.decided_by, when]))
