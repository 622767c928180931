from typing import Any

from django import forms
from pydantic import TypeAdapter, ValidationError

from apps.core.errors import InvalidInput
from apps.notices.models import Destination
from apps.system.api.destinations import Target

Kind = Destination.Kind
WHERE_TO_FIND = {
    Kind.SLACK: "In Slack, add the app “Incoming Webhooks” to a channel, and copy its address.",
    Kind.TEAMS: "In a channel's Workflows, choose “Send webhook alerts to a channel”, and copy "
    "its address.",
    Kind.NTFY: "Such as https://ntfy.sh/TOPIC. Whoever guesses an open topic can read it.",
    Kind.WEBHOOK: "Each message is posted there as JSON, with a signature.",
}
FIELDS = {
    Kind.SLACK: ["url"],
    Kind.TEAMS: ["url"],
    Kind.NTFY: ["url", "password", "allow_private"],
    Kind.WEBHOOK: ["url", "table", "allow_private", "authority"],
    Kind.EMAIL: [
        *("server", "port", "security", "sender", "username", "password"),
        *("allow_private", "authority"),
    ],
}
SECURITY = [
    ("starttls", "STARTTLS, usually on port 587"),
    ("tls", "TLS, usually on port 465"),
    ("none", "None, for a server on this machine"),
]


def _secret_input() -> forms.PasswordInput:
    return forms.PasswordInput({"autocomplete": "new-password"})


class DestinationForm(forms.Form):
    name = forms.CharField(max_length=63, help_text="For the list, such as team-chat.")
    url = forms.CharField(label="Address", widget=_secret_input())
    table = forms.ChoiceField(label="Send", required=False)
    server = forms.CharField(help_text="Such as smtp.example.org.")
    port = forms.IntegerField(initial=587)
    security = forms.ChoiceField(choices=SECURITY)
    sender = forms.CharField(help_text="The address that messages come from.")
    username = forms.CharField(label="User name", required=False)
    password = forms.CharField(required=False, strip=False, widget=_secret_input())
    allow_private = forms.BooleanField(label="It is on our own network", required=False)
    authority = forms.CharField(
        label="Certificate authority",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="Only if no public authority has signed its certificate. In PEM form.",
    )

    def __init__(self, *args: Any, kind: Kind, tables: list[str] | None, **kwargs: Any) -> None:
        """`tables` are those that can be followed, or None for a destination that exists."""
        super().__init__(*args, **kwargs)
        self.kind = kind
        fields: dict[str, Any] = self.fields
        fields["url"].help_text = WHERE_TO_FIND.get(kind, "")
        if kind == Kind.NTFY:
            fields["password"].label = "Access token, if the topic needs one"
        followed = [(name, f"The changes of {name}") for name in tables or ()]
        fields["table"].choices = [("", "The admins' notices"), *followed]
        fixed = ("name", "table") if tables is None else ()
        self.fields = {name: fields[name] for name in ["name", *FIELDS[kind]] if name not in fixed}

    def target(self) -> Target:
        given = {key: value for key, value in self.cleaned_data.items() if key in FIELDS[self.kind]}
        given.pop("table", None)
        return parse_target(given | {"kind": self.kind.value})


def parse_target(given: dict[str, Any]) -> Target:
    try:
        target: Target = TypeAdapter(Target).validate_python(given)
    except ValidationError as error:
        refusal = InvalidInput.from_error(error)
        message = str(refusal).removeprefix(given["kind"]).lstrip(".: ")
        raise InvalidInput(message, field=refusal.field) from None
    return target
