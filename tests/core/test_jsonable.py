import json
from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from apps.core.jsonable import dumps

NUMBERS = st.integers() | st.integers(2**53 - 2, 2**53 + 2) | st.floats() | st.decimals(places=9)


@given(NUMBERS)
def test_a_reader_that_has_only_doubles_gets_every_number_exactly(number):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    read = json.loads(dumps(number), parse_int=float, parse_constant=refuse)
    assert Decimal(read).is_nan() if Decimal(number).is_nan() else Decimal(read) == Decimal(number)
