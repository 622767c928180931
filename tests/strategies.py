"""What the property tests of several apps draw from."""

from hypothesis import strategies as st


def made_of(*pieces, least=0, most=8):
    """Texts of a few of these pieces, which reach more of a parser than random letters do."""
    return st.lists(st.sampled_from(pieces), min_size=least, max_size=most).map("".join)
