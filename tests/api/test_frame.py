"""What holds for every route: tokens, exact JSON, errors and limits."""

import threading
import time

import pytest
from django.test import Client

from apps.api import calls, limits
from apps.api.bodies import ExactParser
from apps.api.errors import TooManyCalls
from apps.console.tokens.actions import revoke_token
from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.tables import queries
from tests.api.conftest import ApiClient


def test_a_token_says_who_calls_until_it_is_revoked(api):
    client = api("nightly", "member", apps=["crm"], read_only=True, days=None)
    assert client.ok("GET", "me") == {
        "name": "nightly",
        "owner": "owner-of-nightly",
        "is_agent": False,
        "role": "viewer",
        "read_only": True,
        "apps": ["crm"],
        "unmasked": "confidential",
        "expires_at": None,
    }
    revoke_token("nightly", by=OPERATOR, confirm=agreed)
    assert client.refusal("GET", "me") == (401, "unauthenticated", None)
    assert ApiClient("bh_unknown").refusal("GET", "me") == (401, "unauthenticated", None)


def test_a_login_is_no_token(console):
    response = console("owner").get("/api/v1/me")
    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")
    assert not response.cookies


def test_numbers_stay_exact_both_ways(api, rf):
    sql = """SELECT 0.10::numeric, 9007199254740993, 7, '{"n": 0.1234567890123456789}'::jsonb"""
    found = api().ok("POST", "sql", {"sql": sql})
    assert found["rows"] == [["0.10", "9007199254740993", 7, {"n": "0.1234567890123456789"}]]
    sent = rf.post("/", "[0.1234567890123456789, 9007199254740993]", "application/json")
    assert [*map(str, ExactParser().parse_body(sent))] == [
        "0.1234567890123456789",
        "9007199254740993",
    ]


def test_whatever_is_wrong_is_told_as_json(api, run):
    run("CREATE TABLE crm.t (id int PRIMARY KEY); INSERT INTO crm.t VALUES (1)")
    client, nested = api(), "[" * limits.MAX_DEPTH + "]" * limits.MAX_DEPTH
    for call, expected in [
        (("GET", "nowhere"), (404, "no_route", None)),
        (("GET", ""), (404, "no_route", None)),
        (("DELETE", "me"), (405, "method_not_allowed", None)),
        (("GET", "me?verbose=1"), (400, "invalid", "verbose")),
        (("GET", "me?a=%00"), (400, "invalid", None)),
        (("GET", "changes?table=crm.%C5re"), (400, "invalid", None)),
        (("POST", "sql?dry_run=true", {"sql": "SELECT 1"}), (400, "invalid", "dry_run")),
        (("POST", "sql"), (400, "invalid", None)),
        (("POST", "sql", []), (400, "invalid", None)),
        (("POST", "sql", "{"), (400, "bad_json", None)),
        (("POST", "sql", b"\xff"), (400, "bad_json", None)),
        (("POST", "sql", '{"sql": "a", "sql": "b"}'), (400, "bad_json", None)),
        (("POST", "sql", '{"limit": NaN}'), (400, "bad_json", None)),
        (("POST", "sql", '{"limit": 1e999999999}'), (400, "bad_json", None)),
        (("POST", "sql", "9" * 5000), (400, "bad_json", None)),
        (("POST", "sql", {"sql": "a\0"}), (400, "invalid", "sql")),
        (("POST", "sql", {"sql": "\ud800"}), (400, "invalid", "sql")),
        (("POST", "sql", {"sql": "SELECT 1", "dryrun": True}), (400, "invalid", "dryrun")),
        (("POST", "sql", {"sql": "SELECT 1", "write": "no"}), (400, "invalid", "write")),
        (("POST", "sql", nested), (400, "invalid", None)),
        (("POST", "sql", f"[{nested}]"), (413, "too_large", None)),
        (("POST", "sql", "[" * 100_000), (413, "too_large", None)),
        (("POST", "sql", " " * (limits.MAX_BODY_MB * 2**20 + 1)), (413, "too_large", None)),
        (("POST", "sql", {"sql": "SELECT * FROM crm.u"}), (400, "undefined_table", None)),
        (
            ("POST", "sql", {"sql": "INSERT INTO crm.t VALUES (1)", "write": True}),
            (409, "unique_violation", None),
        ),
    ]:
        assert client.refusal(*call) == expected, str(call)[:100]
    assert client.call("DELETE", "me")["Allow"] == "GET"
    way_out = client.call("POST", "sql", {"sql": "DELETE FROM crm.t"}).json()["message"]
    assert "--" not in way_out


def test_a_fault_of_ours_is_json_too_and_quotes_nothing(api, monkeypatch):
    monkeypatch.setattr(queries, "read_sql", lambda *given, by: {}["a value"])
    response = api().call("POST", "sql", {"sql": "SELECT 1"})
    assert (response.status_code, response.json()["code"]) == (500, "unexpected")
    assert "a value" not in response.text


def test_no_answer_is_cached_or_rendered(api):
    for response in (api().call("GET", "me"), Client().get("/api/<script>")):
        assert response["Content-Type"].startswith("application/json")
        assert response["Cache-Control"] == "no-store"
        assert response["X-Content-Type-Options"] == "nosniff"


def test_calls_wait_for_their_turn_while_the_queue_moves():
    queue, passed = calls.Queue(2, "calls"), []

    def call():
        with queue.turn(time.time()):
            time.sleep(0.002)
            passed.append(True)

    threads = [threading.Thread(target=call) for _ in range(50)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert len(passed) == 50


def test_a_call_is_refused_when_it_is_old_or_nothing_moves(api, monkeypatch):
    queue = calls.Queue(1, "calls")
    with (
        queue.turn(time.time()),
        pytest.raises(TooManyCalls),
        queue.turn(time.time() - limits.WAIT_SECONDS),
    ):
        pass
    slow, other = api("slow"), api("other")
    monkeypatch.setattr(limits, "STALL_SECONDS", 0)
    monkeypatch.setitem(calls._queues, ("calls", "slow"), queue)
    with queue.turn(time.time()):
        response = slow.call("GET", "me")
        assert (response.status_code, response["Retry-After"]) == (429, "1")
        other.ok("GET", "me")
    slow.ok("GET", "me")
