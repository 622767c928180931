from typing import Any

from django import forms

from apps.console import staff
from apps.console.forms import existing_apps
from apps.console.tokens.actions import DEFAULT_DAYS
from apps.console.tokens.models import MAX_NAME_LENGTH
from apps.core.actors import Actor, Clearance, StaffRole

_SIGHT = {
    Clearance.INTERNAL: "Open columns only",
    Clearance.CONFIDENTIAL: "Confidential columns too",
    Clearance.RESTRICTED: "Every column, restricted ones too",
}


class TokenForm(forms.Form):
    """Offers only what `by` may give. `arguments` are then those of `create_token`.

    With `for_agent`, it is an agent of their own, and asks for neither its kind nor its owner.
    """

    name = forms.CharField(
        max_length=MAX_NAME_LENGTH,
        help_text="Its changes and requests carry this name. For example, ana-claude.",
        widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none"}),
    )
    kind = forms.ChoiceField(
        label="What will use it",
        choices=[("agent", "An AI agent"), ("program", "A program or a script")],
        initial="agent",
        help_text="An agent's large deletes wait for approval, and it undoes only its own changes.",
    )
    owner = forms.ChoiceField(help_text="It can never do more than its owner can.")
    access = forms.ChoiceField(
        label="What it may do",
        choices=[("write", "Read and change data"), ("read", "Only read")],
        initial="write",
    )
    scope = forms.ChoiceField(label="Which apps it may use", initial="all")
    apps = forms.MultipleChoiceField(
        label="Only these apps",
        required=False,
        widget=forms.CheckboxSelectMultiple({"class": "bh-ticks"}),
    )
    unmasked = forms.ChoiceField(
        label="What it sees",
        initial=Clearance.INTERNAL.value,
        help_text="The other columns come as placeholders. What an agent sees goes to its "
        "model's provider.",
    )
    days = forms.TypedChoiceField(
        label="It expires",
        coerce=int,
        choices=[(30, "In 30 days"), (90, "In 90 days"), (365, "In a year"), (0, "Never")],
        initial=DEFAULT_DAYS,
    )

    def __init__(self, *args: Any, by: Actor, for_agent: bool = False, **options: Any) -> None:
        super().__init__(*args, **options)
        is_admin = by.has(StaffRole.ADMIN)
        most = by.clearance
        if for_agent:
            most = Clearance.CONFIDENTIAL if is_admin else Clearance.INTERNAL
            del self.fields["kind"]
        self._offer("unmasked", {each: text for each, text in _SIGHT.items() if most.reaches(each)})
        self._offer("apps", {app: app for app in existing_apps() if by.may_use(app)})
        every = "All of mine" if by.is_limited else "All, also those made later"
        self._offer("scope", {"all": every, "some": "Only those ticked below"})
        if not self.fields["apps"].choices:  # type: ignore[attr-defined]
            del self.fields["scope"], self.fields["apps"]
        if is_admin and not for_agent:
            managed = staff.list_staff(by=by).filter(
                is_active=True, role__in=staff.roles_managed(by)
            )
            names = [by.name, *managed.values_list("username", flat=True)]
            self._offer("owner", {name: name for name in names})
        else:
            del self.fields["owner"]

    def _offer(self, name: str, choices: dict[Any, str]) -> None:
        self.fields[name].choices = [(str(key), text) for key, text in choices.items()]  # type: ignore[attr-defined]

    def clean(self) -> None:
        scope, apps = self.cleaned_data.get("scope"), self.cleaned_data.get("apps")
        if scope == "some" and apps == []:
            self.add_error("apps", "Tick at least one app.")
        elif scope == "all" and apps:
            self.add_error("scope", "Some apps are ticked. Choose only those, or untick them.")

    @property
    def arguments(self) -> dict[str, Any]:
        given = self.cleaned_data
        return {
            "name": given["name"],
            "agent": given.get("kind") != "program",
            "read_only": given["access"] == "read",
            "apps": given.get("apps") or None,
            "unmasked": Clearance(given["unmasked"]),
            "days": given["days"] or None,
            "owner": given.get("owner"),
        }
