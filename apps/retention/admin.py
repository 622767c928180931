from functools import cached_property

from django.contrib.humanize.templatetags.humanize import naturaltime
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.html import format_html

from apps.console.model_admin import ConsoleModelAdmin, badge
from apps.console.pages import actor
from apps.core import schedules
from apps.retention import actions, sweep
from apps.retention.models import Policy
from apps.retention.policies import PolicyStatus


class PolicyAdmin(ConsoleModelAdmin):
    model = Policy
    title = "Cleanup"
    limited = True
    change_list_template = "retention/index.html"
    list_display = ["policy", "schedule", "next_run", "last_run"]

    @cached_property
    def statuses(self) -> dict[int | None, PolicyStatus]:
        """A row has the names that its table and column had when it last ran."""
        return {each.id: each for each in actions.list_policies(by=actor(self.request))}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Policy]:
        return Policy.objects.filter(pk__in=list(filter(None, self.statuses)))

    def policy(self, policy: Policy) -> str:
        return self.statuses[policy.pk].title

    def schedule(self, policy: Policy) -> str:
        return schedules.describe(policy.cron) or "By hand"

    def next_run(self, policy: Policy) -> str:
        status = self.statuses[policy.pk]
        if status.problem:
            return format_html('<p class="bh-note bad">{}</p>', status.problem)
        if status.paused and status.cron:
            return badge("paused", "warn")
        return f"{status.next_runs[0]:%a %Y-%m-%d %H:%M %Z}" if status.next_runs else ""

    def last_run(self, policy: Policy) -> str:
        if not (run := policy.runs.first()):
            return "Never"
        result = render_to_string("retention/result.html", {"run": sweep.as_it_stands(run)})
        return format_html("{} {}", result, naturaltime(run.started_at))
