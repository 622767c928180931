"""A log's records, added up by model and quarter of an hour.

Every time zone starts its day on a quarter, so one tally serves them all.
"""

from array import array
from collections.abc import Set
from typing import Any

from apps.harness.usage import prices
from apps.harness.usage.logs import Log

QUARTER = 900

#: Records, input, output, cache read, cache write, dollars, and the records with no known price.
Sums = list[Any]
#: The quarter, the provider, the model and their sums.
Tally = list[tuple[int, str, str, Sums]]


def tally(log: Log, identities: bytes, counted: Set[int], known: prices.Prices) -> Tally:
    """Leaves out the records whose identities are `counted` elsewhere, and repeats."""
    # A gateway may answer under a dated name that models.json does not have.
    costs = [
        known.get(provider, {}).get(answered) or known.get(provider, {}).get(asked)
        for provider, answered, asked in log.models
    ]
    seen = set(counted)
    groups: dict[tuple[int, int], Sums] = {}
    for identity, record in zip(array("q", identities), log.records, strict=True):
        if identity in seen:
            continue
        seen.add(identity)
        seconds, model, fresh, output, read, written, cost = record
        if cost is None:
            cost = prices.compute(costs[model], (fresh, output, read, written))
        if (sums := groups.get(key := (seconds // QUARTER, model))) is None:
            sums = groups[key] = [0, 0, 0, 0, 0, 0.0, 0]
        sums[0] += 1
        sums[1] += fresh
        sums[2] += output
        sums[3] += read
        sums[4] += written
        if cost is None:
            sums[6] += 1
        else:
            sums[5] += cost
    return [(quarter, *log.models[model][:2], sums) for (quarter, model), sums in groups.items()]
