"""What the property tests draw their input from."""

import json
from copy import deepcopy

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

KEYS = st.sampled_from(["id", "a", "b", "// x", 'q"', "é"])
VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, -2.5e-7, "", "a", "http://x, ]", "\u2028\\"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)
GAPS = st.sampled_from(["", " ", "\n", "\r\n\t", ' // note ", ]\n'])
#: A value of every kind, to put where another belongs.
MISFITS = [None, True, 0, -1, 1.5, 1e307, "", "7", "a\0b", "\ud83d", [], [1], [{}], {}, {"a": 1}]


def on_files(examples):
    """For a test whose examples share pi's folder, and each write all that they read."""
    allowed = [*settings.default.suppress_health_check, HealthCheck.function_scoped_fixture]
    return settings(max_examples=examples, suppress_health_check=allowed)


def joined(*parts):
    """Texts made of one choice from each of `parts` in turn."""
    return st.tuples(*map(st.sampled_from, parts)).map("".join)


def scattered(value, draw):
    """`value` with comments, odd spacing and trailing commas wherever pi allows them."""
    if isinstance(value, dict):
        items = [f"{json.dumps(k)}{draw(GAPS)}:{scattered(v, draw)}" for k, v in value.items()]
    elif isinstance(value, list):
        items = [scattered(item, draw) for item in value]
    else:
        return draw(GAPS) + json.dumps(value) + draw(GAPS)
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    ending = "," if items and draw(st.booleans()) else ""
    return opening + draw(GAPS) + ",".join(items) + ending + draw(GAPS) + closing


def places(value):
    """Each container in `value` with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@st.composite
def damaged(draw, value):
    """`value` with up to three of its parts removed, or replaced by misfits."""
    value = deepcopy(value)
    for _ in range(draw(st.integers(1, 3))):
        if found := list(places(value)):
            holder, key = found[draw(st.integers(0, len(found) - 1))]
            holder[key] = deepcopy(draw(st.sampled_from([..., *MISFITS])))
            if holder[key] is ...:
                del holder[key]
    return value
