"""The base of the Console's lists: the admin's search, filters, sorting, pages and bulk actions.

    class PolicyAdmin(ConsoleModelAdmin):                       # in the app's admin.py
        model = Policy
        title = "Cleanup"
        list_display = ["sentence", "table", "state"]           # a method may return `badge(…)`
        list_filter = ["is_paused"]                             # each filter is a row of tabs
        search_fields = ["sentence"]
        actions = ["pause"]                                     # buttons, for the ticked rows
        empty_text = "No policy deletes anything yet."

        @admin.action(description="Pause")
        def pause(self, request, queryset):
            for policy in queryset:
                actions.pause_policy(policy.pk, by=actor(request))

    path("", PolicyAdmin.as_view(), name="index")               # in the app's urls.py

It is not registered, so it has no stock page to add, change or delete, and writes no `LogEntry`:
every write is an action's. A row links to its `get_absolute_url()`, if it has one. For more on the
page, set `change_list_template` to a child of console/change_list.html that fills the blocks
`above`, `buttons` or `below`, and override `get_context`. `apps.console.approvals.admin` is a use.

The query string can filter by `list_filter` alone. Leave out of `list_filter`, `search_fields` and
the sortable columns whatever some readers may not see.
"""

from typing import Any, ClassVar

from django.contrib import admin
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.templatetags.admin_list import result_list
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.safestring import SafeString
from unfold.admin import ModelAdmin
from unfold.views import ChangeList

from apps.console.pages import View, actor, rights, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import InvalidInput


class ConsoleChangeList(ChangeList):
    def get_filters_params(self, params: dict[str, Any] | None = None) -> dict[str, Any]:
        """Django would filter by any column, which tells what is in those that are not shown."""
        filters: list[Any] = [
            each[0] if isinstance(each, tuple) else each for each in self.list_filter
        ]
        allowed = [getattr(each, "parameter_name", each) for each in filters]
        given = super().get_filters_params(params)
        return {
            key: given[key]
            for key in given
            if key.removesuffix("__exact") in allowed and "\0" not in "".join(given[key])
        }

    def get_results(self, request: HttpRequest) -> None:
        """While the two counts differ, Unfold's heading offers to show all."""
        super().get_results(request)
        self.full_result_count = self.result_count

    def url_for_result(self, result: Any) -> str:
        return str(result.get_absolute_url())

    def table(self) -> dict[str, Any]:
        return result_list(self)

    def tabs(self) -> list[tuple[Any, list[Any]]]:
        return [(each.title, list(each.choices(self))) for each in self.filter_specs]

    def page(self) -> Any:
        return self.paginator.get_page(self.page_num)


class ConsoleModelAdmin(ModelAdmin):
    model: type[Model]
    title: ClassVar[str]
    #: The titles and URLs of the pages above this one. The URLs may be lazy.
    trail: ClassVar[list[tuple[str, Any]]] = []
    #: Who may see the list, and who is offered its `actions`.
    role = StaffRole.VIEWER
    action_role = StaffRole.MEMBER
    empty_text = "There is nothing here yet."

    change_list_template = "console/change_list.html"
    list_per_page = 50
    preserve_filters = False
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False

    @classmethod
    def as_view(cls) -> View[...]:
        def view(request: HttpRequest) -> HttpResponse:
            """Unfold keeps the request on the instance, so threads must not share one."""
            if request.method == "POST":
                actor(request).require(cls.action_role, "change these")
                ticked(request, cls.model)
            self = cls(cls.model, admin.site)
            # With `opts`, Unfold's heading would link to the stock pages.
            frame = {"title": cls.title, "trail": cls.trail, "opts": None}
            context: dict[str, Any] = frame | rights(request) | self.get_context(request)
            return self.changelist_view(request, context)

        return staff_view(cls.role)(view)

    def get_context(self, request: HttpRequest) -> dict[str, Any]:
        return {}

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> Any:
        return ConsoleChangeList

    def get_list_display_links(self, request: HttpRequest, list_display: Any) -> Any:
        has_page = hasattr(self.model, "get_absolute_url")
        return super().get_list_display_links(request, list_display) if has_page else None

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        return super().get_actions(request) if actor(request).has(self.action_role) else {}

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """The other three are Django's, and `Staff.has_perm` grants none."""
        return actor(request).has(self.role)


def ticked(request: HttpRequest, model: type[Model]) -> list[Any]:
    """The keys of the ticked rows. An action's queryset lacks those that have left the list."""
    try:
        return list(map(model._meta.pk.to_python, request.POST.getlist(ACTION_CHECKBOX_NAME)))
    except ValidationError:
        raise InvalidInput("Those are not rows of this list.") from None


def badge(text: object, tone: str = "") -> SafeString:
    """A state, for a column. `tone` is good, warn, bad or nothing."""
    return format_html('<span class="bh-badge {}">{}</span>', tone, text)
