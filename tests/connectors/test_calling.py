"""What the client makes of a caller's headers, and of a reply."""

import json
from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from apps.connectors import calling
from apps.connectors.calling import ConnectorReply
from apps.core.actors import OPERATOR
from apps.core.jsonable import dumps

JSON = {"content-type": "application/json"}
DIGITS = st.text("0123456789", min_size=1, max_size=25)
EXPONENTS = st.tuples(st.sampled_from(["e", "E", "e+", "E-", "e-"]), st.integers(0, 999).map(str))
NUMBERS = st.tuples(
    st.sampled_from(["", "-"]),
    st.integers(0, 10**26).map(str),
    st.just("") | DIGITS.map(".{}".format),
    st.just("") | EXPONENTS.map("".join),
)


@given(NUMBERS.map("".join))
def test_a_number_in_a_reply_is_printed_with_its_value(number):
    printed = dumps(ConnectorReply(200, JSON, f"[{number}]".encode(), "utf-8").body)
    assert Decimal(json.loads(printed, parse_float=Decimal)[0]) == Decimal(number)


@given(
    st.lists(
        st.sampled_from([b"[", b"]", b'"', b"\\ud800", b"\xff", b"\xef\xbb\xbf", b"NaN", b"+2AA-"])
    ),
    st.sampled_from(["utf-8", "utf-16", "latin-1", "utf-7", "hex"]),
)
def test_any_reply_can_be_printed(pieces, encoding):
    printed = dumps(ConnectorReply(200, JSON, b"".join(pieces), encoding).body).encode()
    assert json.loads(printed) is not None


def test_only_the_headers_that_frame_a_call_are_left_out(connect, upstream):
    sent = {"Host": "elsewhere", "Hosted-By": "us", "X.Trace": "7"}
    calling.call_connector(connect(), "GET", "/", by=OPERATOR, headers=sent)
    seen = upstream.seen[0].headers
    assert [seen[name.lower()] for name in sent] == [
        upstream.url.removeprefix("http://"),
        "us",
        "7",
    ]


def test_a_header_that_is_given_twice_has_both_values(connect, upstream):
    headers = calling.parse_headers(["Prefer: a", "prefer: b"])
    calling.call_connector(connect(), "GET", "/", headers=headers, by=OPERATOR)
    assert [seen.headers["prefer"] for seen in upstream.seen] == ["a, b"]
