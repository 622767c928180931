"""The admin site, whose first page is an overview that the apps contribute cards to."""

from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from unfold.sites import UnfoldAdminSite

from apps.console import overview
from apps.console.accounts.login import log_in


class ConsoleSite(UnfoldAdminSite):
    index_title = "Overview"
    index_template = "console/overview.html"

    def index(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> TemplateResponse:
        return super().index(request, {"cards": overview.render_cards(request)})

    @login_not_required
    def login(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return log_in(request)

    def password_change(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return redirect("accounts:password")

    password_change_done = password_change
