"""Following a table and copying a roll-up are scheduled work, so the agent asks for them."""

from pydantic import BaseModel, ConfigDict

from apps.analytics import engines, followers, rollups
from apps.analytics.events import parse_name
from apps.analytics.models import Follower
from apps.analytics.rollups import NewRollup
from apps.console.approvals import kinds
from apps.console.approvals.models import Request
from apps.core import schedules
from apps.core.actors import Actor
from apps.core.errors import Refusal


class NewFollower(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    source: str
    name: str


class AnalyticsSource(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    follow: NewFollower | None = None
    rollup: NewRollup | None = None


class AnalyticsKind(kinds.RequestKind[AnalyticsSource, AnalyticsSource]):
    name, noun = "analytics", "Analytics"
    source_model, details_model = AnalyticsSource, AnalyticsSource
    template = "analytics/request.html"

    def prepare(self, source: AnalyticsSource) -> kinds.Proposal[AnalyticsSource]:
        if source.rollup and not source.follow:
            rollups.check(source.rollup)
            name = source.rollup.name
            return kinds.Proposal(f"Add the roll-up {name}", f"rollup:{name}", source)
        if source.follow and not source.rollup:
            follower = _follower(source.follow)
            return kinds.Proposal(f"Follow {follower.source}", f"sync:{follower}", source)
        raise Refusal("Ask for one table to follow, or for one roll-up.")

    def apply(self, details: AnalyticsSource, request: Request, *, by: Actor) -> str:
        if details.follow:
            _follower(details.follow, by.name).save()
        if details.rollup:
            rollups.add(details.rollup, by=by)
        return "It is in force within a minute."

    def describe(self, details: AnalyticsSource) -> str:
        if wanted := details.rollup:
            when = schedules.describe(wanted.cron or rollups.HOURLY)
            copy = f" It is copied into {wanted.target} {when}, with its columns' labels."
            return f"The roll-up {wanted.name} gives the {wanted}.{copy if wanted.target else ''}"
        if follow := details.follow:
            return f"The event table {follow.name} follows {follow.source}, and has its labels."
        return ""

    def review(self, details: AnalyticsSource) -> dict[str, object]:
        return {"description": self.describe(details)}


KIND = AnalyticsKind()


def _follower(wanted: NewFollower, by: str = "") -> Follower:
    follower = Follower(name=parse_name(wanted.name), by=by, source=wanted.source)
    follower.source = str(followers.source_of(follower).name)
    followers.require_free(engines.current(), follower.name)
    return follower
