"""What the agent's pi has spent, and how its providers fare. The figures are the agent's word."""

from datetime import date
from typing import Annotated
from zoneinfo import ZoneInfo

from django.conf import settings
from django.urls import reverse
from pydantic import AwareDatetime, BaseModel, Field

from apps.harness import overview
from apps.store import notifications
from apps.workspace.service import as_agent

DAYS = 30

Amount = Annotated[float, Field(allow_inf_nan=False)]


class SpendingSums(BaseModel):
    records: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    cost: Amount | None
    unpriced: int


class DailySpending(SpendingSums):
    date: date


class ModelSpending(SpendingSums):
    provider: str | None
    model: str | None


class SpendingHistory(BaseModel):
    totals: SpendingSums
    days: list[DailySpending]
    models: list[ModelSpending]
    warnings: list[str]


class SpendingCap(BaseModel):
    cap: Amount | None
    spent: Amount
    level: str


class SpendingNotice(BaseModel):
    key: Annotated[str, Field(max_length=100)]
    level: str
    message: str


class ShownProbe(BaseModel):
    at: AwareDatetime | str = Field(union_mode="left_to_right")
    provider: str
    ok: bool
    latency_ms: Amount | None
    error: str | None


class ShownProvider(BaseModel):
    provider: str
    probes: int
    succeeded: int
    median_latency_ms: Amount | None
    last: ShownProbe


class SpendingFigures(BaseModel):
    usage: SpendingHistory
    budget: SpendingCap
    notices: Annotated[list[SpendingNotice], Field(max_length=2)]
    providers: list[ShownProvider]
    probes: list[ShownProbe]


@as_agent
def figures(days: int = DAYS) -> SpendingFigures:
    return SpendingFigures.model_validate(overview.figures(days, ZoneInfo(settings.TIME_ZONE)))


def deliver_notices() -> None:
    """Each level reaches staff once a day, however often this runs."""
    for notice in figures(days=1).notices:
        state = "reached" if notice.level == "critical" else "nearly reached"
        notifications.notify(
            f"The agent has {state} its daily budget",
            notice.message,
            headline=f"The agent has {state} its daily budget",
            link=reverse("workspace:spending"),
            key=f"budget:{notice.key}",
        )
