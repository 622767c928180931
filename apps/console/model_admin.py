"""The base of the Console's lists: the admin's search, filters, sorting, pages and bulk actions.

Subclass it in the app's admin.py, and route `as_view()` in its urls.py. Each filter is a row of
tabs, and each action a button for the ticked rows. `apps.bridge.admin` uses all of it.

It is not registered, so it has no stock page to add, change or delete, and writes no `LogEntry`:
every write is an action's. A row links to its `get_absolute_url()`, if it has one. For more on the
page, set `change_list_template` to a child of console/change_list.html that fills the blocks
`above`, `buttons`, `empty` or `below`, and override `get_context`.

The query string can filter by `list_filter` alone. Leave out of `list_filter`, `search_fields` and
the sortable columns whatever some readers may not see.
"""

from typing import Any, ClassVar

from django.contrib import admin
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.templatetags.admin_list import result_list
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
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
    """The Console's addresses have `search` and `page`, where the admin's have `q` and `p`."""

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> Any:
        self.query = request.GET.get("search", "").replace("\0", "").strip()
        self.filter_params.pop("page", None)  # Another tab or order begins at its first page.
        return super().get_queryset(request, exclude_parameters)

    def get_filters_params(self, params: dict[str, Any] | None = None) -> dict[str, Any]:
        """Django would filter by any column, which tells what is in those that are not shown."""
        allowed = [getattr(each, "parameter_name", each) for each in self.list_filter]
        given = super().get_filters_params(params)
        return {
            key: given[key]
            for key in given
            if key.removesuffix("__exact") in allowed and "\0" not in "".join(given[key])
        }

    def get_results(self, request: HttpRequest) -> None:
        self.page = Paginator(self.queryset, self.list_per_page).get_page(request.GET.get("page"))
        self.page_num = self.page.number
        super().get_results(request)
        # While the two counts differ, Unfold's heading offers to show all.
        self.full_result_count = self.result_count

    def url_for_result(self, result: Any) -> str:
        return str(result.get_absolute_url())

    def table(self) -> dict[str, Any]:
        return result_list(self)

    def tabs(self) -> list[tuple[Any, list[Any]]]:
        return [(each.title, list(each.choices(self))) for each in self.filter_specs]


class ConsoleModelAdmin(ModelAdmin):
    model: type[Model]
    title: ClassVar[str]
    #: Who may see the list, and who is offered its `actions`.
    role = StaffRole.VIEWER
    action_role = StaffRole.MEMBER
    #: Whether it keeps to the apps of someone who may use only some. If not, they are refused.
    limited = False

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
            frame = {"title": cls.title, "opts": None}
            context: dict[str, Any] = frame | rights(request) | self.get_context(request)
            return self.changelist_view(request, context)

        return staff_view(cls.role, limited=cls.limited)(view)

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
