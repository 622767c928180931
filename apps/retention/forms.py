from django import forms
from django.conf import settings
from django.http import QueryDict

from apps.core import schedule_words
from apps.retention import drafts, targets
from apps.retention.drafts import Draft
from apps.retention.rules import Rule, Unit


class PolicyForm(forms.Form):
    table = forms.ChoiceField()
    amount = forms.IntegerField(label="Keep the last", min_value=1, max_value=10**12, initial=90)
    unit = forms.ChoiceField(choices=[(unit.value, unit.value) for unit in Unit], initial=Unit.DAYS)
    column = forms.CharField(
        label="Time column (--column)", required=False, help_text="If the table has several."
    )
    schedule = forms.CharField(
        required=False,
        initial="every Sunday at 3am",
        help_text=f"Such as {schedule_words.EXAMPLES}. Leave it empty to run the policy by hand.",
    )
    timezone = forms.CharField(label="Time zone", initial=settings.TIME_ZONE)
    max_share = forms.IntegerField(
        label="Ask first above (%)", min_value=1, max_value=100, initial=drafts.USUAL_SHARE
    )
    keeps_undo = forms.BooleanField(label="Keep a copy for undo", required=False, initial=True)

    def __init__(self, data: QueryDict | None) -> None:
        super().__init__(data)
        names = [(each.name, each.name) for each in targets.all_targets() if each.columns]
        self.fields["table"] = forms.ChoiceField(choices=[("", ""), *names])

    def draft(self) -> Draft:
        typed = dict(self.cleaned_data)
        rule = Rule(amount=typed.pop("amount"), unit=typed.pop("unit"))
        schedule = typed.pop("schedule")
        return Draft(rule=rule, cron=schedule_words.parse(schedule) if schedule else None, **typed)
