"""A listing is read whole, or refused with a way out."""

import json
import re
import shlex
from functools import partial
from itertools import count

import pytest

from apps.connectors import actions, calling
from apps.connectors.calling import ConnectorReply
from apps.connectors.pages import Listing
from apps.connectors.paging import Paging
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.system.api.connectors import Connector
from tests.connectors import apis
from tests.connectors.apis import APIS, Answer, Call

API = Connector(name="api", secret="api", url="https://api.example.com")
ONE = [{"id": 1}]


def ids(pages):
    return [json.loads(bytes(record)).get("id") for page in pages for record in page]


@pytest.fixture
def read(monkeypatch):
    """The ids that a listing gives, with no proxy in between."""

    def read(serve, path="/items", total=5, **paging):
        def call(name, method, target, *, body, **_):
            read.calls += 1
            assert read.calls < 200
            content, status, headers = apis.answer(serve, Call(API.url, target, body, total))
            return ConnectorReply(status, headers, content, "utf-8")

        read.calls = 0
        monkeypatch.setattr(calling, "call_connector", call)
        return ids(Listing(API, path, Paging(**paging), OPERATOR))

    return read


@pytest.mark.parametrize("name", APIS)
def test_a_usual_api_is_read_whole_with_no_option(read, name):
    serve, path, paging = APIS[name]
    for total in range(8):
        assert read(serve, path, total, **paging) == list(range(1, total + 1)), total


@pytest.mark.parametrize("name", [name for name in APIS if "lower_limit" not in name])
def test_an_api_that_ignores_the_position_is_refused(read, name):
    serve, path, paging = APIS[name]
    fetches = count()

    def stuck(call):
        content, status, headers = apis.answer(serve, Call(API.url, path, paging.get("body"), 5))
        # Its records differ a little each time, so that no two replies are equal.
        body = json.loads(content.replace(b'"n0"', b"%d" % next(fetches)))
        return Answer(body, headers, status)

    with pytest.raises(Refusal, match="does not page"):
        read(stuck, path, **paging)


@pytest.mark.parametrize("name", APIS)
def test_a_failure_partway_is_never_the_end(read, name):
    serve, path, paging = APIS[name]

    def failing(failure, call):
        content, *_ = apis.answer(serve, call)
        return failure if b'"n4"' in content else serve(call)

    for failure in (Answer({}, status=503), {"message": "Slow down"}, {"ok": False}, {}):
        with pytest.raises(Refusal, match=r"503|has no list|reports an error"):
            read(partial(failing, failure), path, 7, **paging)


def test_each_api_is_read_through_the_proxy(connect, upstream):
    connector = actions.get_connector(connect(), by=OPERATOR)
    for name in ("github", "gitlab", "stripe", "notion", "graphql", "zendesk", "graph"):
        serve, path, paging = APIS[name]
        upstream.routes = dict.fromkeys(
            (path.partition("?")[0], "/repositories/42/issues"), served(serve)
        )
        assert ids(Listing(connector, path, Paging(**paging), OPERATOR)) == [1, 2, 3, 4, 5], name


def test_the_proxys_own_headers_are_no_obstacle(connect, upstream):
    upstream.routes["/items"] = lambda handler: handler.stream([b'[{"id": 1}', b"]"])
    assert ids(
        Listing(actions.get_connector(connect(), by=OPERATOR), "/items", Paging(), OPERATOR)
    ) == [1]


def served(serve):
    def handle(handler):
        call = Call(handler.server.url, handler.seen.target, handler.seen.body, 5)
        content, status, headers = apis.answer(serve, call)
        handler.reply(content, status, **headers)

    return handle


@pytest.mark.parametrize(
    ("base", "paths", "path"),
    [("", ["/repos/acme/**"], "/repos/acme/site/issues"), ("/repos/acme", ["/**"], "/site/issues")],
)
def test_githubs_link_is_followed_within_the_connectors_rules(connect, upstream, base, paths, path):
    upstream.routes["/repos/acme/site/issues"] = served(apis.github)
    connector = actions.get_connector(connect(base=base, paths=paths, methods=["GET"]), by=OPERATOR)
    assert ids(Listing(connector, f"{path}?per_page=2", Paging(), OPERATOR)) == [1, 2, 3, 4, 5]
    assert {seen.target.partition("?")[0] for seen in upstream.seen} == {"/repos/acme/site/issues"}


@pytest.mark.parametrize(
    "link", ["/repos/other/site/issues?page=2", "/repositories/42/keys?page=2"]
)
def test_a_link_cannot_widen_the_connectors_rules(connect, upstream, link):
    upstream.on("/repos/acme/site/issues", ONE, link=f"<{link}>; rel=next")
    connector = actions.get_connector(connect(paths=["/repos/acme/**"]), by=OPERATOR)
    with pytest.raises(Refusal, match="outside what the connector allows"):
        ids(Listing(connector, "/repos/acme/site/issues", Paging(), OPERATOR))
    assert len(upstream.seen) == 1


@pytest.mark.parametrize(
    ("beside", "headers"),
    [
        ({"limit": 1, "offset": 0, "total": None, "more": True}, {}),
        ({"after_cursor": "a", "end_of_stream": False}, {}),
        ({"isLast": False}, {}),
        ({"info": {"more_records": True}}, {}),
        ({"metadata": {"continue": "a"}}, {}),
        ({}, {"X-WP-Total": "40"}),
        ({"weiter": "a"}, {}),
        ({"fertig": False}, {}),
        ({"gesamt": 40}, {}),
        ({"seite": {"naechste": 2}}, {}),
        ({"sort_after": [17, "a"]}, {}),
        ({"a": {"b": {"c": {"d": {"e": {"f": {"g": {"h": {"i": "x"}}}}}}}}}, {}),
        ({"next": None, "count": 40}, {}),
        ({"total": 1, "resume_from": "a"}, {}),
        ({"total": 40, "has_more": False}, {}),
        ({"total": 2, "offset": 1}, {}),
        ({"total": 1, "available": 40}, {}),
        ({"total": 1, "overflow": True}, {}),
        ({"before": "a"}, {}),
        ({"url": "/items?p=2"}, {}),
        ({"message": "Showing the first of 40"}, {}),
        ({"status": "partial"}, {}),
        ({"total_count": 1, "incomplete_results": True}, {}),
        ({"truncated": True}, {}),
        ({"links": [{"rel": "next", "href": "/items?p=2"}]}, {}),
        ({}, {"X-Weiter": "a"}),
        ({}, {"X-Has-More": "true"}),
        ({}, {"X-Ms-Continuation": "a"}),
        ({}, {"X-Shop-Order-Count": "40"}),
        ({}, {"Content-Range": "items 0-0/9"}),
    ],
    ids=str,
)
def test_a_first_page_is_refused_until_it_is_taken_on_purpose(read, beside, headers):
    def serve(call):
        return Answer({"items": ONE} | beside, headers)

    with pytest.raises(Refusal, match=r"--one-page|--ignore|does not page"):
        read(serve)
    assert read(serve, one_page=True) == [1]


@pytest.mark.parametrize(
    "beside",
    [
        {},
        {"count": 1, "next": None, "previous": None},
        {"status": "ok", "request_id": "r1", "generated_at": "2026-01-01T00:00:00Z", "took": 12},
        {"success": True, "errors": [], "messages": [], "message": "Request was successful"},
        {"meta": {"total": 1, "page": 1, "per_page": 50}, "warehouse": "B7", "account_id": 9},
        {"has_more": False, "next_cursor": "a", "warehouse": "B7"},
        {"paging": {"count": 100, "total": 1, "page": 1, "pages": 1}},
        {"page": 1, "size": 20, "total": 1},
        {"_links": {"self": {"href": "/items"}}, "currency": "EUR", "state": "open"},
    ],
    ids=str,
)
def test_a_complete_reply_needs_no_option_and_one_call(read, beside):
    assert read(lambda call: {"items": ONE} | beside, "/items?state=open") == [1]
    assert read.calls == 1


def test_the_way_out_that_a_refusal_names_works(read):
    def serve(call):
        return Answer({"items": ONE, "stock level": 7, "shop": {"open": True}}, {"X-Till": "4"})

    with pytest.raises(Refusal) as refused:
        read(serve)
    ignore = shlex.split(re.search(r"use (--ignore .*)\. Say", str(refused.value))[1])[1::2]
    assert (
        read(serve, ignore=ignore) == read(serve, ignore=["x-till", "shop", "stock level"]) == [1]
    )


def test_a_cursor_of_any_name_is_followed_once_it_is_named(read):
    def in_the_body(call):
        part = call.at(call.body.get("ab", {}).get("key", 0))
        return {"items": part.records, "weiter": part.if_more({"key": part.end})}

    def in_a_header(call):
        part = call.after(call.query.get("ab"))
        return Answer(part.records, part.if_more({"X-Weiter": part.cursor}, {}))

    for total in (1, 5):
        expected = list(range(1, total + 1))
        options = {"total": total, "cursor_parameter": "ab"}
        assert read(in_the_body, method="post", next="weiter", **options) == expected
        assert read(in_a_header, next="X-Weiter", **options) == expected


@pytest.mark.parametrize(
    ("serve", "path", "expected"),
    [
        (apis.django_rest_framework, "/items?page=3", [5]),
        (apis.wordpress, "/items?page=2", [3, 4, 5]),
        (apis.jira, "/items?startAt=4", [5]),
        (apis.scim, "/items?startIndex=3", [3, 4, 5]),
        (apis.slack, "/items?cursor=c%2B/4", [5]),
    ],
)
def test_a_listing_may_start_where_the_path_says(read, serve, path, expected):
    assert read(serve, path) == expected


def test_a_full_list_is_refused_unless_the_api_shows_that_it_ends(read):
    def unpaged(call):
        return call.at(0, call.number("limit", 1000)).records

    with pytest.raises(Refusal, match=r"is full, with 2.*--one-page"):
        read(unpaged, "/items?limit=2")
    assert len(read(unpaged, "/items?limit=6")) == 5
    assert len(read(unpaged, total=100)) == 100


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/items?sysparm_limit=2", None),
        ("/items", '{"options": {"batchSize": 2}}'),
        ("/graphql", '{"query": "{ issues(first: 2) { nodes { id } } }"}'),
    ],
)
def test_a_page_size_is_noticed_wherever_it_is_asked_for(read, path, body):
    with pytest.raises(Refusal, match="is full"):
        read(lambda call: {"data": {"issues": {"nodes": call.at(0).records}}}, path, body=body)


def test_a_rejected_page_is_not_the_end_after_a_full_one(read):
    def serve(call):
        number, part = call.page()
        return Answer({"items": part.records, "total": 2}, status=400 if number > 2 else 200)

    with pytest.raises(Refusal, match=r"Page 3 .* 400"):
        read(serve, "/items?page=1", page_parameter="page")


def test_a_list_of_a_usual_length_is_tried_for_more(read):
    assert len(read(lambda call: call.at(call.number("offset"), 30).records, total=70)) == 70


@pytest.mark.parametrize("beside", [{"has_more": True}, {"cursor": "a"}, {"limit": 2}], ids=str)
def test_a_guess_that_the_api_takes_for_a_filter_is_not_the_end(read, beside):
    with pytest.raises(Refusal, match="does not page"):
        read(lambda call: {"items": []} if call.query else {"items": call.at(0).records} | beside)


def test_an_offset_that_counts_pages_skips_none(read):
    def serve(call):
        _, part = call.page("offset", first=0)
        return {"items": part.records, "offset": call.number("offset"), "more": part.more}

    with pytest.raises(Refusal, match="does not page"):
        read(serve, total=9)
    assert len(read(serve, total=9, page_parameter="offset")) == 9


def test_records_without_ids_are_not_doubled(read):
    fetches = count()
    with pytest.raises(Refusal, match="does not page"):
        read(lambda call: {"total": 4, "rows": [{"at": next(fetches)}, {"at": next(fetches)}]})


def test_a_listing_that_stops_short_of_its_total_is_refused(read):
    def capped(call):
        return apis.django_rest_framework(call) | {"count": 1500}

    with pytest.raises(Refusal, match=r"gave 5 records.* 1,500.*--ignore count"):
        read(capped)
    assert len(read(capped, ignore=["count"])) == 5


def changing(change):
    """A listing by offset whose list changes after the first page."""

    def serve(call):
        listed = call.at(0, call.total).records
        listed = change(listed) if (offset := call.number("offset")) > 1 else listed
        return {"items": listed[offset:][:2], "total": len(listed), "offset": offset}

    return serve


def test_a_record_that_is_pushed_onto_the_next_page_is_taken_once(read):
    serve = changing(lambda listed: [{"id": 0}, *listed])
    assert read(serve, ignore=["total"]) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("change", [lambda listed: listed[1:], lambda listed: listed[::-1]])
def test_a_record_that_slips_between_pages_is_missed_aloud(read, change):
    with pytest.raises(Refusal, match="ry again"):
        read(changing(change), offset_parameter="offset")


def test_an_empty_page_with_a_cursor_is_not_the_end(read):
    pages = {None: ([], "a"), "a": (ONE, "b"), "b": ([], "c"), "c": ([{"id": 2}], "")}

    def serve(call):
        return dict(zip(("items", "next_cursor"), pages[call.query.get("cursor")], strict=True))

    assert read(serve) == [1, 2]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"ok": False, "error": "missing_scope"}, "missing_scope"),
        ({"data": {"nodes": ONE}, "errors": [{"message": "Timed out"}]}, "Timed out"),
        ({"errors": [{"message": "No such field"}]}, "No such field"),
        ({"items": [], "error": {"code": 7, "message": "Over quota"}}, "Over quota"),
        ({"items": ONE, "status": "error", "has_more": False}, "status"),
    ],
)
def test_an_error_inside_a_200_is_refused(read, body, said):
    for one_page in (False, True):
        with pytest.raises(Refusal, match=f"reports an error.*{said}"):
            read(lambda call: body, one_page=one_page)
