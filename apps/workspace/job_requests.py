"""The request to run a script on a schedule."""

from typing import Any

from django.utils import timezone
from pydantic import BaseModel

from apps.console import job_switches
from apps.console.approvals import kinds
from apps.console.approvals.models import Request
from apps.core import schedules
from apps.core.actors import Actor
from apps.publishing import visibility
from apps.publishing.diffs import TextDiff
from apps.workspace import reviews
from apps.workspace.jobs.scripts import Script
from apps.workspace.models import Job


class Replacement(BaseModel, frozen=True):
    script: Script
    #: What runs under that name now.
    before: Script | None

    @property
    def differences(self) -> list[TextDiff]:
        old = {self.before.file: self.before.text} if self.before else {}
        return reviews.differences(old, {self.script.file: self.script.text})


class JobKind(kinds.RequestKind[Script, Replacement]):
    name, noun = "job", "Job"
    source_model, details_model = Script, Replacement
    template = "workspace/review_job.html"

    def prepare(self, source: Script) -> kinds.Proposal[Replacement]:
        before = Job.objects.filter(name=source.name).values_list("script", flat=True).first()
        return kinds.Proposal(
            title=f"Run jobs/{source.file} at {source.schedule}",
            subject=f"job:{source.name}",
            details=Replacement(script=source, before=before),
            findings=reviews.findings({source.file: source.text}),
        )

    def why_withheld(self, details: Replacement, request: Request, *, by: Actor) -> str:
        scripts = {"the script": details.script, "the script as it was": details.before}
        texts = {place: script.text for place, script in scripts.items() if script}
        return visibility.why_text_is_withheld(texts, by=by)

    def apply(self, details: Replacement, request: Request, *, by: Actor) -> str:
        script, now = details.script, timezone.now()
        frozen = script.model_dump(mode="json")
        job = Job(script.name, request=request, approved_by=by.name, script=frozen)
        job.save()
        job_switches.turn(job.key, on=True, by=by)
        [first] = schedules.next_slots(script.schedule, script.timezone, now)
        return f"{script.name} is scheduled. It next runs on {first:%-d %B %Y at %H:%M %Z}."

    def describe(self, details: Replacement) -> str:
        script = details.script
        terms = f"at {script.schedule} ({script.timezone}), for at most {script.timeout:,} s"
        return f"It runs as the agent {terms}.\n\n{reviews.as_text(details.differences)}"

    def review(self, details: Replacement) -> dict[str, Any]:
        script = details.script
        slots = schedules.next_slots(script.schedule, script.timezone, timezone.now(), 3)
        return {"next_runs": [f"{slot:%a %-d %b %Y, %H:%M}" for slot in slots]}


JOB = JobKind()
