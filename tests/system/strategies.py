"""What the property tests of the service and of its client draw from."""

from itertools import pairwise

from hypothesis import strategies as st


def in_pieces(data):
    """`data` cut at any places, or at every one."""
    cuts = st.sets(st.integers(0, len(data))).map(sorted) | st.just(range(len(data)))
    return cuts.map(lambda at: [data[a:b] for a, b in pairwise([0, *at, len(data)])])


def documents(keys, leaves):
    """Any JSON with such keys and such plain values."""
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=8,
    )
