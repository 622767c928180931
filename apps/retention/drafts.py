"""From what someone asked for to a policy that names its table and column beyond doubt."""

from django.conf import settings
from pydantic import BaseModel, ConfigDict, Field

from apps.core import schedules, zones
from apps.core.errors import Refusal
from apps.retention import sentence, targets
from apps.retention.models import Policy
from apps.retention.rules import Rule, Unit
from apps.retention.targets import Kind, Target

USUAL_SHARE = 50


class Draft(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    table: str
    rule: Rule
    column: str | None = None
    cron: str | None = Field(default=None, max_length=200)
    timezone: str | None = None
    max_share: int = Field(default=USUAL_SHARE, ge=1, le=100)
    keeps_undo: bool = True

    def settled(self) -> "Draft":
        """With nothing left to work out, or a refusal that lists the choices."""
        target = targets.find(self.table)
        if self.cron:
            schedules.validate(self.cron)
        found = {
            "table": target.name,
            "column": target.column(self.column).name
            if self.column
            else _only_time(target, self.rule),
            "timezone": zones.named(self.timezone or settings.TIME_ZONE).key,
            "keeps_undo": self.keeps_undo and target.has_undo,
        }
        return self.model_copy(update=found)

    def as_policy(self) -> Policy:
        """An unsaved policy, from a draft that is settled."""
        fields = self.model_dump(exclude={"rule", "cron"}) | self.rule.model_dump(mode="json")
        return Policy(cron=self.cron or "", **fields)


def from_sentence(
    words: str,
    *,
    column: str | None = None,
    timezone: str | None = None,
    max_share: int = USUAL_SHARE,
    keeps_undo: bool = True,
) -> Draft:
    read = sentence.read(words)
    _require_one_table(read)
    return Draft(
        table=read.table,
        rule=read.rule,
        column=_agreed("column", read.column and read.column.strip('"'), column),
        cron=read.cron,
        timezone=_agreed("timezone", read.timezone, timezone),
        max_share=max_share,
        keeps_undo=keeps_undo,
    )


def _require_one_table(read: sentence.Reading) -> None:
    for name in read.other_tables:
        for other in targets.named(name):
            if (meant := targets.find(read.table).name) != other.name:
                raise Refusal(
                    f'That could be {meant} or {other.name}. Say "rows from" one of them.'
                )


def _agreed(option: str, said: str | None, given: str | None) -> str | None:
    if said and given and said.lower() != given.lower():
        raise Refusal(f"The sentence says {said}, but --{option} says {given}. Give one of them.")
    return given or said


def _only_time(target: Target, rule: Rule) -> str:
    times = [column.name for column in target.columns if column.kind is not Kind.COUNTER]
    if len(times) == 1:
        return times[0]
    choices = times or [column.name for column in target.columns if rule.unit is Unit.ROWS]
    if not choices:
        raise Refusal(f"{target.name} has no date or timestamp column to tell a row's age by.")
    raise Refusal(
        f"Which column tells the old rows of {target.name}? "
        f"Choose {' or '.join(choices)}, with --column."
    )
