"""Following a table and copying a roll-up are scheduled work, so the agent asks for them."""

from pydantic import BaseModel, ConfigDict

from apps.analytics import engines, following
from apps.analytics.events import parse_name
from apps.analytics.models import Follower
from apps.analytics.rollups import declaring
from apps.analytics.rollups.declaring import Declaration
from apps.console.approvals import kinds
from apps.console.approvals.models import Request
from apps.core.actors import Actor
from apps.core.errors import Refusal


class Following(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    source: str
    name: str


class Wish(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    follow: Following | None = None
    rollup: Declaration | None = None


class AnalyticsKind(kinds.RequestKind[Wish, Wish]):
    name, noun = "analytics", "Analytics"
    source_model, details_model = Wish, Wish
    template = "analytics/request.html"

    def prepare(self, source: Wish) -> kinds.Proposal[Wish]:
        if source.rollup and not source.follow:
            declaring.check(source.rollup)
            name = source.rollup.name
            return kinds.Proposal(f"Add the roll-up {name}", f"rollup:{name}", source)
        if source.follow and not source.rollup:
            follower = _follower(source.follow)
            return kinds.Proposal(f"Follow {follower.source}", f"sync:{follower}", source)
        raise Refusal("Ask for one table to follow, or for one roll-up.")

    def apply(self, details: Wish, request: Request, *, by: Actor) -> str:
        if details.follow:
            _follower(details.follow, by.name).save()
        if details.rollup:
            declaring.add(details.rollup, by=by)
        return "It is in force within a minute."

    def describe(self, details: Wish) -> str:
        if wanted := details.rollup:
            cron = wanted.cron or declaring.HOURLY
            copy = f" It is copied into {wanted.target} at `{cron}`, with its columns' labels."
            return f"The roll-up {wanted.name} gives the {wanted}.{copy if wanted.target else ''}"
        if follow := details.follow:
            return f"The event table {follow.name} follows {follow.source}, and has its labels."
        return ""

    def review(self, details: Wish) -> dict[str, object]:
        return {"description": self.describe(details)}


KIND = AnalyticsKind()


def _follower(wanted: Following, by: str = "") -> Follower:
    follower = Follower(name=parse_name(wanted.name), by=by, source=wanted.source)
    follower.source = str(following.source_of(follower).name)
    following.require_free(engines.current(), follower.name)
    return follower
