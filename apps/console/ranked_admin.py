"""The base of every ModelAdmin in the Console."""

from typing import Any

from django.http import HttpRequest
from unfold.admin import ModelAdmin

from apps.console.pages import actor
from apps.core.actors import Rank


class RankedAdmin(ModelAdmin):
    """Grants each permission from a staff role upwards. None means that nobody has it."""

    view_rank: Rank | None = Rank.VIEWER
    add_rank: Rank | None = None
    change_rank: Rank | None = None
    delete_rank: Rank | None = None

    def has_module_permission(self, request: HttpRequest) -> bool:
        return _reaches(request, self.view_rank)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return _reaches(request, self.view_rank)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return _reaches(request, self.add_rank)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return _reaches(request, self.change_rank)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return _reaches(request, self.delete_rank)


def _reaches(request: HttpRequest, rank: Rank | None) -> bool:
    return rank is not None and request.user.is_authenticated and actor(request).has(rank)
