from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django import db as django_db
from django.db.models import F

from apps.api import idempotency, tasks
from apps.api.models import IdempotentCall
from apps.console.tokens.models import Token
from tests.api.conftest import ApiClient

INSERT = {"sql": "INSERT INTO crm.t VALUES ('a plain word') RETURNING note", "write": True}


class Killed(BaseException):
    """Like a kill, it passes every handler."""


@pytest.fixture
def count(run):
    run("CREATE TABLE crm.t (note text)")
    return lambda: run("SELECT count(*) FROM crm.t")[0][0]


def test_a_repeat_gets_the_first_answer_and_another_call_is_refused(api, count):
    client = api()
    first, second = (client.call("POST", "sql", INSERT, "k") for _ in range(2))
    assert (second.content, second["Idempotent-Replayed"], count()) == (first.content, "true", 1)
    other = INSERT | {"limit": 5}
    assert client.refusal("POST", "sql", other, "k")[:2] == (422, "idempotency_key_reused")
    assert client.refusal("POST", "sql", INSERT, "") == (400, "invalid", "Idempotency-Key")
    assert ApiClient("bh_other").refusal("POST", "sql", INSERT, "k")[0] == 401
    assert count() == 1
    assert "plain word" not in str(list(IdempotentCall.objects.values()))


def test_a_key_is_one_tokens_and_lasts_a_day(api, count):
    client = api()
    client.ok("POST", "sql", INSERT, "k")
    api("other").ok("POST", "sql", INSERT, "k")
    assert tasks._expire(None) == "Forgot 0 keys."
    IdempotentCall.objects.update(at=F("at") - timedelta(days=1))
    client.ok("POST", "sql", INSERT, "k")
    assert (count(), tasks._expire(None)) == (3, "Forgot 1 key.")


def test_a_refused_call_does_not_use_up_its_key(api, run):
    client = api()
    assert client.refusal("POST", "sql", INSERT, "k")[1] == "undefined_table"
    run("CREATE TABLE crm.t (note text)")
    assert client.ok("POST", "sql", INSERT, "k")["rows"] == [["a plain word"]]


def test_the_answer_to_a_read_or_a_dry_run_is_not_kept(api, count):
    client = api()
    for body in ({"sql": "TABLE crm.t"}, INSERT | {"dry_run": True}):
        client.ok("POST", "sql", body, "k")
    assert (IdempotentCall.objects.count(), count()) == (0, 0)


def test_a_connection_that_is_lost_at_the_commit_is_no_4xx(api, count, owner_of, monkeypatch):
    def note_and_end(call, change):
        note(call, change)
        end = "SELECT pg_terminate_backend(%s, 5000)"
        owner_of("console_db").execute(end, [change.connection.info.backend_pid])

    client, note = api(), idempotency._note
    with monkeypatch.context() as patch:
        patch.setattr(idempotency, "_note", note_and_end)
        assert client.refusal("POST", "sql", INSERT, "k")[:2] == (503, "not_running")
    client.ok("POST", "sql", INSERT, "k")
    assert count() == 1


def test_calls_at_once_make_one_change(api, count):
    secret = api().secret

    def call(_):
        try:
            return ApiClient(secret).ok("POST", "sql", INSERT, "k")["change"]
        finally:
            django_db.connections.close_all()

    with ThreadPoolExecutor(5) as clients:
        assert len(set(clients.map(call, range(5)))) == count() == 1


def test_a_crash_after_the_commit_makes_no_second_change(api, count, run, monkeypatch):
    def die(*given):
        raise Killed

    client = api()
    with monkeypatch.context() as patch:
        patch.setattr(idempotency, "seal", die)
        with pytest.raises(Killed):
            client.call("POST", "sql", INSERT, "k")
    [(change,)] = run("SELECT max(id) FROM bulkhead.change")
    assert client.ok("POST", "sql", INSERT, "k") == {"change": change, "already_done": True}
    assert client.refusal("POST", "sql", INSERT | {"limit": 5}, "k")[0] == 422
    assert count() == 1


def test_a_crash_before_the_commit_lets_the_repeat_do_it(api, count, monkeypatch):
    def note_and_die(*given):
        note(*given)
        raise Killed

    client, note = api(), idempotency._note
    with monkeypatch.context() as patch:
        patch.setattr(idempotency, "_note", note_and_die)
        with pytest.raises(Killed):
            client.call("POST", "sql", INSERT, "k")
    assert (IdempotentCall.objects.count(), count()) == (1, 0)
    assert client.ok("POST", "sql", INSERT, "k")["rows"] == [["a plain word"]]
    assert count() == 1


def test_a_repeat_does_not_overtake_a_commit_that_is_on_its_way(api, count, agent_sql):
    client = api()
    client.ok("POST", "sql", INSERT, "k")
    with agent_sql.transaction():
        agent_sql.execute("INSERT INTO crm.t VALUES ('open')")
        [(change,)] = agent_sql.execute("SELECT max(id) FROM bulkhead.change")
        pid = agent_sql.info.backend_pid
        IdempotentCall.objects.update(change=change, backend_pid=pid, sealed_answer="")
        assert client.refusal("POST", "sql", INSERT, "k")[:2] == (409, "in_progress")
    assert client.ok("POST", "sql", INSERT, "k")["change"] == change


def test_a_token_that_has_lost_rights_gets_only_the_change(api, count):
    client = api()
    change = client.ok("POST", "sql", INSERT, "k")["change"]
    Token.objects.update(unmasked="internal")
    assert client.ok("POST", "sql", INSERT, "k") == {"change": change, "already_done": True}
