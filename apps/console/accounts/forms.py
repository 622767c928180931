from typing import Any

from django import forms
from django.contrib.auth import authenticate
from django.contrib.auth.forms import AuthenticationForm
from django.http import HttpRequest

from apps.console.forms import existing_apps
from apps.console.models import Staff
from apps.core.actors import StaffRole

ROLES = (
    "Viewers read. Members also edit and draft. Admins also approve and manage members. "
    "Owners also manage admins."
)
_VERBATIM = {"autocapitalize": "none", "spellcheck": "false"}


def _password(label: str, autocomplete: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, widget=widget, help_text=help_text)


def _code(label: str, help_text: str = "", **attributes: Any) -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "one-time-code", **_VERBATIM, **attributes})
    return forms.CharField(label=label, max_length=64, widget=widget, help_text=help_text)


class LoginForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {
        "invalid_login": "The name or the password is wrong."
    }


class CodeForm(forms.Form):
    code = _code("Code", "Without your phone, enter one of your recovery codes.", autofocus=True)


class ForgottenForm(forms.Form):
    name = forms.CharField(
        label="Name or e-mail address",
        max_length=254,
        widget=forms.TextInput({"autofocus": True, **_VERBATIM}),
    )


class NewPasswordForm(forms.Form):
    new_password = _password(
        "New password", "new-password", "At least 8 characters. A few unrelated words do well."
    )
    repeated = _password("The same again", "new-password")

    def clean_repeated(self) -> None:
        if self.cleaned_data["repeated"] != self.cleaned_data.get("new_password"):
            raise forms.ValidationError("The two passwords differ.")


class ConfirmedForm(forms.Form):
    """Asks for the password, because an open browser is not proof enough for this change."""

    password = _password("Current password", "current-password")

    def __init__(self, request: HttpRequest, **options: Any) -> None:
        super().__init__(request.POST or None, **options)
        self.request = request

    def clean_password(self) -> None:
        """Wrong ones count towards the same pause as at the login page."""
        name, password = self.request.user.get_username(), self.cleaned_data["password"]
        if authenticate(self.request, username=name, password=password) is None:
            raise forms.ValidationError("That is not your password.")


class ChangePasswordForm(ConfirmedForm, NewPasswordForm):
    field_order = ["password"]


class EmailForm(ConfirmedForm):
    email = forms.EmailField(label="E-mail address", max_length=254, required=False)
    field_order = ["email"]


class BothStepsForm(ConfirmedForm):
    code = _code("Code", "From your app, or a recovery code.")


class EnrolForm(ConfirmedForm):
    code = _code("Code that the app shows", inputmode="numeric")
    current_code = _code("Code from your old app", "Or a recovery code.")
    field_order = ["code", "current_code"]

    def __init__(self, request: HttpRequest, *, replaces: bool, just_logged_in: bool) -> None:
        super().__init__(request)
        if not replaces:
            del self.fields["current_code"]
        if just_logged_in:
            del self.fields["password"]


class PersonForm(forms.Form):
    email = forms.EmailField(label="E-mail address", max_length=254, required=False)
    role = forms.TypedChoiceField(coerce=StaffRole, initial=StaffRole.MEMBER.value, help_text=ROLES)
    # Not "no tick means all", with which taking the last app away would open every one.
    is_limited = forms.ChoiceField(
        label="May use",
        choices=[("", "All apps"), ("some", "Only the apps ticked below")],
        required=False,
        help_text="Whoever is limited cannot read other apps' data, nor what the team shares, "
        "such as files, pages and connectors. Admins and owners have all apps.",
    )
    apps = forms.MultipleChoiceField(
        required=False, widget=forms.CheckboxSelectMultiple({"class": "bh-ticks"})
    )

    def __init__(self, *args: Any, roles: list[StaffRole], **options: Any) -> None:
        super().__init__(*args, **options)
        apps = sorted({*existing_apps(), *self.initial.get("apps", ())})
        self.fields["apps"].choices = [(app, app) for app in apps]  # type: ignore[attr-defined]
        self.fields["role"].choices = [(role.value, role.title()) for role in roles]  # type: ignore[attr-defined]

    def clean(self) -> dict[str, Any]:
        """Ticks that were there before need not be taken off to give all apps."""
        typed = self.cleaned_data
        is_limited, apps = typed.pop("is_limited", ""), typed.get("apps")
        if is_limited and apps == []:
            self.add_error("apps", "Tick at least one app.")
        elif is_limited and typed.get("role") in (StaffRole.ADMIN, StaffRole.OWNER):
            self.add_error(
                "is_limited", "Admins and owners have all apps. Choose that, or a lower role."
            )
        elif not is_limited and apps and "apps" in self.changed_data:
            self.add_error("is_limited", "Choose “Only the apps ticked below”, or tick none.")
        return typed | {"apps": apps if is_limited else None}


class InviteForm(PersonForm):
    name = forms.CharField(
        max_length=150,
        validators=Staff._meta.get_field("username").validators,
        help_text="What they log in with. It cannot be changed later.",
        widget=forms.TextInput({"autofocus": True, "autocomplete": "off", **_VERBATIM}),
    )
    field_order = ["name"]
