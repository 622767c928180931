from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.password_validation import validate_password
from django.http import HttpRequest
from unfold.widgets import UnfoldAdminPasswordWidget

from apps.console import staff
from apps.console.models import Staff
from apps.console.pages import actor
from apps.console.ranked_admin import RankedAdmin
from apps.core.actors import Rank

ROLES = (
    "Viewers read. Members also edit and draft. Admins also approve and manage members. "
    "Owners also manage admins."
)


class StaffForm(forms.ModelForm):  # type: ignore[type-arg]
    new_password = forms.CharField(
        strip=False,
        validators=[validate_password],
        widget=UnfoldAdminPasswordWidget({"autocomplete": "new-password"}),
    )

    class Meta:
        model = Staff
        fields = ["username", "email", "role", "is_active"]
        help_texts = {"role": ROLES}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.fields["new_password"].required = False
            self.fields["new_password"].help_text = "Leave it empty to keep the password."


@admin.register(Staff)
class StaffAdmin(RankedAdmin):
    """Nobody is deleted, so that the names in the history keep their meaning."""

    view_rank = add_rank = change_rank = Rank.ADMIN
    form = StaffForm
    list_display = ["username", "role", "email", "is_active", "last_login"]
    search_fields = ["username", "email"]

    def get_fields(self, request: HttpRequest, obj: Staff | None = None) -> list[Any]:
        return ["username", "email", "role", "new_password", *(["is_active"] if obj else [])]

    def get_readonly_fields(self, request: HttpRequest, obj: Staff | None = None) -> list[str]:
        return ["username"] if obj else []

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        role, password, by = Rank(obj.role), form.cleaned_data["new_password"], actor(request)
        if not change:
            obj.pk = staff.add(obj.username, role, password, email=obj.email, by=by).pk
            return
        changes = {"role": role, "active": obj.is_active, "email": obj.email}
        person = staff.change(obj.username, password=password or None, by=by, **changes)
        if person == request.user:
            update_session_auth_hash(request, person)
