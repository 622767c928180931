"""Events around changes of the clocks, and what Python alone makes of them."""

import math
import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

from apps.analytics.rollup_plans import RollupDefinition

#: Madrid's two changes, São Paulo's two at midnight, and the turn of a year.
AROUND = ["2026-03-29T01", "2026-10-25T01", "2018-11-04T03", "2019-02-17T02", "2027-01-01T00"]
ZONES = ["UTC", "Europe/Madrid", "CET", "America/Sao_Paulo", "Asia/Kathmandu"]
MEASURES = ("sum:amount", "mean:amount", "distinct:user", "median:ms", "p29:ms", "sum:user")


def events(count=1500, seed=7):
    """In no order of time, so that any part of them has late events."""
    chance = random.Random(seed)

    def sometimes(value):
        return None if chance.random() < 0.15 else value

    def moment():
        centre = datetime.fromisoformat(chance.choice(AROUND)).replace(tzinfo=UTC)
        offset = chance.choice([chance.uniform(-3, 3) * 3600, chance.uniform(-2, 2) * 86400, -1e-6])
        return centre + timedelta(seconds=offset)

    return [
        {
            "at": sometimes(moment()),
            "page": sometimes(chance.choice(["/", "/é", "it's"])),
            "user": sometimes(chance.choice([1, 2, 3, 2**63 - 1])),
            "amount": sometimes(Decimal(chance.randint(-9999, 99999)) / 100),
            "ms": sometimes(chance.randint(1, 5000)),
        }
        for _ in range(count)
    ]


def as_csv(some):
    lines = (",".join("" if value is None else str(value) for value in e.values()) for e in some)
    return "\n".join([",".join(some[0]), *lines, ""])


def definition(bucket, zone):
    return RollupDefinition(
        table="events",
        time="at",
        bucket=bucket,
        timezone=zone,
        dimensions=("page",),
        measures=MEASURES,
    )


def expected(some, bucket, zone):
    groups = defaultdict(list)
    for event in (each for each in some if each["at"]):
        groups[_start(event["at"], bucket, zone), event["page"]].append(event)
    return {(*group, len(members), *_measures(members)) for group, members in groups.items()}


def _start(at, bucket, zone):
    local = at.astimezone(ZoneInfo(zone))
    return {
        "hour": at.replace(microsecond=0) - timedelta(minutes=local.minute, seconds=local.second),
        "day": local.date(),
        "week": local.date() - timedelta(days=local.weekday()),
        "month": local.date().replace(day=1),
    }[bucket]


def _measures(members):
    amounts, users, times = (
        sorted(each[name] for each in members if each[name] is not None)
        for name in ("amount", "user", "ms")
    )
    return (
        sum(amounts) if amounts else None,
        round(sum(amounts) / len(amounts), 9) if amounts else None,
        len(set(users)),
        *(times[math.ceil(Fraction(p, 100) * len(times)) - 1] if times else None for p in (50, 29)),
        sum(users) if users else None,
    )
