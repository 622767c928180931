from django import forms
from django.conf import settings
from django.http import QueryDict

from apps.core import schedules
from apps.core.actors import Actor
from apps.retention import sentence, targets
from apps.retention.models import KeepRule, Unit
from apps.retention.policies import DEFAULT_MAX_SHARE, PolicyDraft


class PolicyForm(forms.Form):
    """A policy is given as a sentence, or by its table, amount, unit and schedule."""

    sentence = forms.CharField(
        label="Say what to delete, and when",
        required=False,
        help_text=f"Such as {', or '.join(sentence.EXAMPLES)}.",
    )
    table = forms.ChoiceField()
    amount = forms.IntegerField(
        label="Keep the last", required=False, min_value=1, max_value=10**12, initial=90
    )
    unit = forms.ChoiceField(
        choices=[(unit.value, unit.value) for unit in Unit], required=False, initial=Unit.DAYS
    )
    schedule = forms.CharField(
        required=False,
        initial="every Sunday at 3am",
        help_text=f"Such as {schedules.EXAMPLES}. Leave it empty to run the policy by hand.",
    )
    column = forms.CharField(
        label="Time column", required=False, help_text="If the table has several."
    )
    timezone = forms.CharField(
        label="Time zone", required=False, help_text=f"If not {settings.TIME_ZONE}."
    )
    max_share = forms.IntegerField(
        label="Ask first above (%)", min_value=1, max_value=100, initial=DEFAULT_MAX_SHARE
    )
    keeps_undo = forms.BooleanField(label="Keep a copy for undo", required=False, initial=True)

    def __init__(self, data: QueryDict | None, *, by: Actor) -> None:
        super().__init__(data)
        self.by = by
        names = [(each.name, each.name) for each in targets.all_targets(by) if each.columns]
        self.fields["table"] = forms.ChoiceField(choices=[("", ""), *names], required=False)

    def clean(self) -> None:
        typed = self.cleaned_data
        if not self.errors and bool(typed["sentence"]) == bool(typed["table"]):
            self.add_error("sentence", "Either write a sentence or choose a table, and not both.")
        for name in ("amount", "unit") if typed.get("table") else ():
            if name in typed and not typed[name]:
                self.add_error(name, self.fields[name].error_messages["required"])

    def draft(self) -> PolicyDraft:
        typed = self.cleaned_data
        options = {name: typed[name] for name in ("column", "timezone", "max_share", "keeps_undo")}
        if typed["sentence"]:
            return sentence.parse(typed["sentence"], **options, by=self.by)
        rule = KeepRule(amount=typed["amount"], unit=typed["unit"])
        cron = schedules.parse(typed["schedule"]) if typed["schedule"] else None
        return PolicyDraft(table=typed["table"], rule=rule, cron=cron, **options)
