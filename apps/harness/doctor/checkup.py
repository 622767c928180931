"""The whole examination."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from apps.core.errors import Refusal
from apps.harness.doctor import choices, credentials, providers, soundness
from apps.harness.doctor.findings import ERROR, INFO, WARNING, Finding
from apps.harness.files import schema
from apps.harness.files.plan import Plan

if TYPE_CHECKING:
    from apps.harness.network.probe import Probe


@dataclass
class Checkup:
    of_files: list[Finding] = field(default_factory=list)
    of_providers: list[Finding] = field(default_factory=list)
    probes: "list[Probe]" = field(default_factory=list)

    @property
    def findings(self) -> list[Finding]:
        everything = [*self.of_files, *self.of_providers]
        return sorted(everything, key=lambda finding: (ERROR, WARNING, INFO).index(finding.level))

    @property
    def ok(self) -> bool:
        return all(finding.level != ERROR for finding in self.findings)

    def fix(self) -> None:
        for finding in self.findings:
            if finding.fix:
                finding.fix()

    def after_fixing(self, plan: Plan) -> "Checkup":
        """The files are read again. Probes cost money, so what they found stands unless fixed."""
        remaining = [finding for finding in self.of_providers if not finding.fix]
        return Checkup(examine(plan).of_files, remaining, self.probes)


def examine(plan: Plan, *, probe_timeout: float | None = None) -> Checkup:
    """Look at the files, and with a timeout at the providers too."""
    checkup = Checkup()
    for name in schema.SHAPES:
        checkup.of_files += soundness.examine(plan, name)
    if unusable := [name for name in schema.SHAPES if not _usable(plan, name)]:
        message = "The checks that depend on this file wait until it is corrected."
        checkup.of_files += [Finding(INFO, name, message) for name in unusable]
    for check, needs in (
        (providers.examine, {schema.MODELS}),
        (credentials.examine, {schema.MODELS, schema.AUTH}),
        (choices.examine, set(schema.SHAPES)),
    ):
        if needs.isdisjoint(unusable):
            checkup.of_files += check(plan)
    if probe_timeout is not None and not unusable:
        from apps.harness.doctor import online  # httpx is slow to import.

        checkup.of_providers, checkup.probes = online.examine(plan, probe_timeout)
    return checkup


def _usable(plan: Plan, name: str) -> bool:
    try:
        plan.value(name)
    except (Refusal, OSError):
        return False
    return True
