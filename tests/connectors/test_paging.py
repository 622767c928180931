"""Reading a page: its Link header, the fields of its JSON, and where the next one is."""

import json
from contextlib import suppress
from unittest.mock import patch
from urllib.parse import parse_qsl, urldefrag, urlencode, urljoin, urlsplit

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from apps.connectors import documents as reading
from apps.connectors.calling import ConnectorReply
from apps.connectors.pages import Listing
from apps.connectors.paging import Paging
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.system.api.connectors import Connector
from tests.strategies import made_of
from tests.system.strategies import documents

API = Connector(name="api", secret="api", url="https://api.example.com/v1")
KEYS = st.sampled_from(["a", "b", "a.b", "-1", "é"])
DOCUMENTS = documents(KEYS, st.sampled_from([1, 2**70, "x", "[", None, 2.5]))


def reply(body, status=200, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return ConnectorReply(
        status, headers, body if isinstance(body, bytes) else json.dumps(body).encode(), ""
    )


def asked_for(first, path="/items", **paging):
    """The paths that are fetched from an API whose second page is empty."""
    asked = []

    def call(name, method, path, **_):
        asked.append(path)
        return reply({"data": []}) if asked[1:] else first

    with patch("apps.connectors.calling.call_connector", call):
        list(Listing(API, path, Paging(records="data", **paging), OPERATOR))
    return asked


def page(status=200, **headers):
    return reply({"data": [{"id": 1}]}, status, **headers)


OTHER_PARAMETERS = st.lists(
    st.sampled_from(
        ['title="a=b"', 'title="x, <y>; rel=next"', r'title="\""', "type=text/csv", "flag"]
    ),
    max_size=2,
)
NEXT = st.sampled_from(["rel=next", 'rel="next"', 'REL="Next"', 'rel = "last next"'])
NOT_NEXT = st.sampled_from(["rel=prev", 'rel="next-archive"', "rev=next", "rel=up; rel=next"])


@st.composite
def links(draw, relations):
    query = draw(made_of("a", "=", ";", ",", "&", "'", "%3E", least=1))
    parameters = draw(st.permutations([draw(relations), *draw(OTHER_PARAMETERS)]))
    return query, draw(st.sampled_from([";", "; ", " ; "])).join([f"<?{query}>", *parameters])


@settings(max_examples=60)
@given(st.lists(links(NOT_NEXT), max_size=2), st.lists(links(NEXT), max_size=1), st.randoms())
def test_the_next_link_is_found_among_any_others(others, following, chance):
    written = [text for _, text in others + following]
    chance.shuffle(written)
    expected = ["/items", *(f"/items?{query}" for query, _ in following)]
    assert asked_for(page(link=", ".join(written))) == expected


@given(
    made_of(
        "https://", "api.example.com", "/v1", "/", "..", "[", "?p=2", "x", "@", "//", "#", least=1
    )
)
@example("page-2")
@example("https://[")
def test_any_address_of_a_next_page_is_refused_or_lies_below_the_connector(address):
    with suppress(Refusal):
        asked = asked_for(page(link=f"<{address}>; rel=next"))
        assert asked[1].startswith(("/", "?"))
        link = urldefrag(urljoin(f"{API.url}/items", address)).url
        assert API.url + asked[1] in {link, f"{API.url}/items?{urlsplit(link).query}"}


def test_a_link_may_be_relative_to_its_page():
    assert asked_for(page(link="<2>; rel=next"), "/pages/1") == ["/pages/1", "/pages/2"]


@given(st.text("a&=+ %#/é", min_size=1) | st.integers(1), st.dictionaries(KEYS, st.text("a&= ")))
def test_a_cursor_reaches_the_api_as_it_was_given(cursor, query):
    first = reply({"data": [{}], "after": cursor})
    path = f"/items?{urlencode(query | {'page[after]': 'old'})}"
    _, second = asked_for(first, path, next="after", cursor_parameter="page[after]")
    sent = parse_qsl(urlsplit(second).query, keep_blank_values=True)
    assert sent == [*query.items(), ("page[after]", str(cursor))]


@pytest.mark.parametrize(
    ("first", "paging"),
    [
        (page(206, content_range="0-0/*"), {}),
        (page(content_range="items 0-0/9"), {}),
        (page(x_total_count="9"), {}),
    ],
)
def test_headers_that_tell_of_more_are_heeded(first, paging):
    with pytest.raises(Refusal, match=r"there (is|may be) more"):
        asked_for(first, **paging)


@pytest.mark.parametrize(
    "beside",
    [
        {"warnings": [{"code": "TRUNCATED"}]},
        {"meta": [{"total": 70}]},
        {"note": "Showing a sample of your rows"},
    ],
)
def test_a_remark_that_tells_of_more_is_heeded(beside):
    with pytest.raises(Refusal, match="may mean that there is more"):
        asked_for(reply({"data": [{"id": 1}]} | beside))


@pytest.mark.parametrize(
    "beside",
    [
        {"pageable": {"paged": True, "unpaged": False}, "last": True},
        {"type": "FeatureCollection", "bbox": [1, 2, 3, 4]},
        {"warnings": [{"code": "DEPRECATED"}]},
    ],
)
def test_the_usual_fields_of_a_whole_reply_are_no_obstacle(beside):
    assert asked_for(reply({"data": [{"id": 1}]} | beside)) == ["/items"]


def test_headers_that_count_only_this_page_are_no_obstacle():
    assert asked_for(page(content_range="0-0/1", x_total_count="1")) == ["/items"]


@given(
    st.sampled_from(['"total"', '"next"', '"size"', r'"\ud800"']),
    st.sampled_from(["1e999", "9" * 5000, f'"{"9" * 5000}"', r'"\ud800"', '"²"', "-1", "[]", "{"]),
    st.sampled_from([{}, {"next": "next"}, {"next": "next", "cursor_parameter": "c"}]),
)
def test_any_first_page_is_read_or_refused(key, value, paging):
    with suppress(Refusal):
        assert asked_for(reply(f'{{"data": [{{}}], {key}: {value}}}'.encode()), **paging)


def places(document, above=()):
    """Each value below it that a field can name, and the keys on the way."""
    if isinstance(document, list):
        document = {"-1": document[-1]} if document else {}
    for key, value in document.items() if isinstance(document, dict) else ():
        yield (*above, key), value
        yield from places(value, (*above, key))


@given(DOCUMENTS, st.sampled_from([None, 1]))
@example({"a.b": {"a": 1}}, None)
@example({"a": 1, "a.b": {"a": 1}}, None)
def test_a_field_gives_what_the_json_module_finds_there(document, indent):
    parsed = reading.parse(f" {json.dumps(document, indent=indent)}\n".encode())
    everything = [(".".join(keys), value) for keys, value in places(document)]
    for field, _ in everything:
        assert (field, json.loads(bytes(reading.find(parsed, field)))) in everything
    assert reading.find(parsed, "a.none") is None
    assert {".".join(keys) for keys, _ in reading.leaves(parsed)} <= dict(everything).keys()
