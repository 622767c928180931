import base64
import hmac
import json
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.notices import actions, delivery
from apps.notices.forms import parse_target
from apps.notices.models import Destination
from apps.store import installation, notifications
from apps.tables import diffs, erasing, labels
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from apps.tables.undo import undo
from tests.system.upstream import serving

EMAIL = "maria.lopez@example.org"


@pytest.fixture
def hook(run, add, upstream):
    run("CREATE TABLE crm.leads (id bigint PRIMARY KEY, email text, note text, worth numeric)")
    run("CREATE TABLE crm.other (id int); INSERT INTO crm.leads (id) VALUES (0)")
    return add("leads", "webhook", "crm.leads", url=f"{upstream.url}/in?key=1")


def events(upstream):
    return [json.loads(each.body)["data"] for each in upstream.seen]


def test_a_change_arrives_signed_exact_and_without_closed_values(hook, change, work, upstream):
    number = change(
        f"INSERT INTO crm.leads VALUES (9007199254740993, '{EMAIL}', 'Größe', 0.10);"
        "INSERT INTO crm.other VALUES (777)"
    )
    work()
    work()
    [seen], [event] = upstream.seen, events(upstream)
    key = base64.b64decode(hook.signing_key.removeprefix("whsec_"))
    signed = f"{seen.headers['webhook-id']}.{seen.headers['webhook-timestamp']}.{seen.body}"
    signature = base64.b64encode(hmac.digest(key, signed.encode(), "sha256")).decode()
    assert (seen.target, seen.headers["webhook-signature"]) == ("/in?key=1", f"v1,{signature}")
    assert (event["change"], event["by"], event["added"]) == (number, "agent", 1)
    row = event["rows"][0]["after"]
    assert (row["id"], row["note"], row["worth"]) == ("9007199254740993", "Größe", "0.10")
    assert row["email"].startswith("masked:")
    assert EMAIL not in seen.body
    assert "crm.other" not in seen.body


@pytest.mark.parametrize(
    "written",
    [
        f"INSERT INTO crm.leads (id, note) VALUES (1, '{EMAIL}')",
        f"DROP TABLE crm.leads; CREATE TABLE crm.leads AS SELECT '{EMAIL}' AS note",
    ],
)
def test_personal_data_stays_in_though_it_went_before_it_was_screened(
    written, hook, change, work, upstream
):
    change(written)
    change("DELETE FROM crm.leads")
    work()
    assert [bool(event["rows"]) for event in events(upstream)] == [True, True]
    assert EMAIL not in str(upstream.seen)


def test_nothing_passes_a_failed_message_and_a_label_that_rose_meanwhile_holds(
    hook, change, work, upstream
):
    numbers = [change(f"INSERT INTO crm.leads (id, note) VALUES ({n}, 'plan')") for n in (1, 2, 3)]
    upstream.routes["/in"] = lambda to: to.reply({}, 200 if len(upstream.seen) == 1 else 503)
    work()
    work()
    assert [event["change"] for event in events(upstream)] == numbers[:2]
    assert "status 503" in Destination.objects.get().fault
    labels.label_column(ColumnName.parse("crm.leads.note"), Label.CONFIDENTIAL, by=OPERATOR)
    upstream.on("/in", {})
    Destination.objects.update(due_at=timezone.now())
    work()
    assert [event["change"] for event in events(upstream)][2:4] == numbers[1:]
    assert upstream.seen[1].headers["webhook-id"] == upstream.seen[2].headers["webhook-id"]
    assert "plan" not in upstream.seen[2].body + upstream.seen[3].body
    assert Destination.objects.get().fault == ""


def test_a_change_that_commits_after_a_later_one_is_not_lost(hook, login, change, work, upstream):
    slow = login("bulkhead_agent")
    with slow.transaction():
        slow.execute("INSERT INTO crm.leads (id) VALUES (1)")
        change("INSERT INTO crm.leads (id) VALUES (2)")
        work()
    with slow.transaction(force_rollback=True):
        slow.execute("INSERT INTO crm.leads (id) VALUES (3)")
    work()
    assert [event["rows"][0]["after"]["id"] for event in events(upstream)] == [2, 1]


def test_nothing_is_lost_or_repeated_when_transaction_ids_start_again(hook, change, work, upstream):
    """As they do in a restored installation, whose server started after the last look."""
    numbers = [change("INSERT INTO crm.leads (id) VALUES (1)")]
    work()
    Destination.objects.update(oldest_xid=2**40, looked_at=timezone.now() - timedelta(days=1))
    numbers.append(change("INSERT INTO crm.leads (id) VALUES (2)"))
    work()
    assert [event["change"] for event in events(upstream)] == numbers


def test_it_follows_a_table_that_is_rebuilt_under_its_name(hook, change, work, upstream):
    change("DROP TABLE crm.leads")
    change("CREATE TABLE crm.leads (id int PRIMARY KEY)")
    change("INSERT INTO crm.leads VALUES (5)")
    work()
    dropped, made, added = events(upstream)
    assert (dropped["is_dropped"], made["is_made"], added["added"]) == (True, True, 1)


def test_no_table_is_passed_over_that_had_the_name_between_two_looks(hook, load, work, upstream):
    for text in ("n\n1\n", "n\n2\n3\n"):
        last = load(text, replace=True)
    undo(last.change, by=OPERATOR)
    work()
    told = [(each["is_made"], each["is_dropped"], each["added"]) for each in events(upstream)]
    assert told == [(True, False, 1), (True, False, 2), (True, False, 1)]


def test_a_renamed_table_is_followed_and_can_get_a_new_address(hook, change, work, upstream):
    change("ALTER TABLE crm.leads RENAME TO deals")
    change("TRUNCATE crm.deals")
    target, asked = parse_target({"kind": "webhook", "url": upstream.url, "allow_private": 1}), []
    actions.change_destination("leads", target, by=OPERATOR, confirm=asked.append)
    work()
    assert "crm.deals" in asked[0]
    renamed, emptied = events(upstream)
    assert (renamed["rows"], renamed["truncated"]) == ([], False)
    assert (emptied["table"], emptied["deleted"]) == ("crm.deals", 1)
    assert renamed.keys() == emptied.keys()


def test_rows_that_come_or_go_with_a_partition_are_told_of(run, add, change, work, upstream):
    run("CREATE TABLE crm.log (n int) PARTITION BY LIST (n)")
    run("CREATE TABLE crm.one PARTITION OF crm.log FOR VALUES IN (1)")
    with pytest.raises(Refusal, match="is a partition"):
        add("one", "webhook", "crm.one", url=upstream.url)
    add("log", "webhook", "crm.log", url=upstream.url)
    change("INSERT INTO crm.one VALUES (1)")
    change("DROP TABLE crm.one")
    work()
    added, dropped = events(upstream)
    assert (added["added"], added["truncated"], dropped["truncated"]) == (1, False, True)


def test_a_change_whose_rows_are_erased_is_still_told_of(hook, change, work, upstream):
    erased = change("INSERT INTO crm.leads (id) VALUES (1)")
    erasing.erase_change(erased, by=OPERATOR, confirm=agreed)
    cleaned = change("DELETE FROM crm.leads")
    erasing.forget_deleted(cleaned, [hook.destination.table_id])  # A cleanup with no undo.
    work()
    told = [(each["change"], each["rows"], each["truncated"]) for each in events(upstream)]
    assert told == [(erased, [], True), (cleaned, [], True)]


def test_a_change_that_is_under_way_when_the_webhook_is_added_is_sent(
    run, add, login, work, upstream
):
    run("CREATE TABLE crm.leads (id int); INSERT INTO crm.leads VALUES (0)")
    slow = login("bulkhead_agent")
    with slow.transaction():
        slow.execute("INSERT INTO crm.leads VALUES (1)")
        add("leads", "webhook", "crm.leads", url=upstream.url)
    work()
    assert [event["rows"][0]["after"]["id"] for event in events(upstream)] == [1]


def test_a_change_that_cannot_be_read_goes_without_its_rows_in_the_end(
    hook, change, work, upstream, monkeypatch
):
    numbers = [change(f"INSERT INTO crm.leads (id) VALUES ({n})") for n in (1, 2, 3)]
    show_diff = diffs.show_diff

    def failing(number, *args, **kwargs):
        return 1 / 0 if number == numbers[1] else show_diff(number, *args, **kwargs)

    monkeypatch.setattr(diffs, "show_diff", failing)
    work()
    assert len(upstream.seen) == 1
    assert f"Change {numbers[1]} could not be read" in Destination.objects.get().fault
    for _ in range(delivery.MAX_FAILED_READS):
        Destination.objects.update(due_at=timezone.now())
        work()
    told = [(event["change"], event["added"], event["truncated"]) for event in events(upstream)]
    assert told == list(zip(numbers, [1, None, 1], [False, True, False], strict=True))


def test_half_a_character_in_a_json_column_holds_nothing_up(run, add, change, work, upstream):
    run("CREATE TABLE crm.leads (facts json)")
    add("leads", "webhook", "crm.leads", url=upstream.url)
    change(r"""INSERT INTO crm.leads VALUES ('["\ud83d"]')""")
    work()
    assert [event["rows"][0]["after"] for event in events(upstream)] == [{"facts": ["\ud83d"]}]


def test_a_large_change_says_that_it_was_cut(hook, change, work, upstream):
    change("INSERT INTO crm.leads (id, note) SELECT generate_series(1, 2000), repeat('x', 900)")
    work()
    [event] = events(upstream)
    assert (event["added"], event["truncated"]) == (2000, True)
    assert 0 < len(event["rows"]) * 900 < delivery.MAX_BYTES


def test_admins_hear_once_of_a_receiver_that_keeps_failing(hook, change):
    change("INSERT INTO crm.leads (id) VALUES (1)")
    Destination.objects.get().messages.create(at=timezone.now())
    pauses = []
    for _ in range(8):
        delivery.record(Destination.objects.get(), "It is down.")
        pauses.append(round((Destination.objects.get().due_at - timezone.now()).seconds / 60))
    assert pauses == [1, 2, 4, 8, 16, 32, 60, 60]
    told = [each.title for each in notifications.notices(installation.current(), OPERATOR)]
    assert told.count("Messages to leads are not arriving") == 1


def test_what_waits_goes_to_a_new_address_over_tls(hook, change, work, upstream, certificate):
    upstream.on("/in", {}, 307, location=f"{upstream.url}/elsewhere")
    number = change("INSERT INTO crm.leads (id) VALUES (1)")
    work()
    assert [each.target for each in upstream.seen] == ["/in?key=1"]
    with serving(certificate.tls) as new:
        for authority in ("", certificate.text):
            given = {"url": new.url, "allow_private": True, "authority": authority}
            target = parse_target({"kind": "webhook"} | given)
            actions.change_destination("leads", target, by=OPERATOR, confirm=agreed)
            work()
            assert ("cannot be trusted" in Destination.objects.get().fault) == (not authority)
    assert [event["change"] for event in events(new)] == [number]


def test_a_name_that_leads_to_a_private_address_is_refused_unless_allowed(add, upstream):
    url = f"https://localhost:{upstream.server_port}/topic"
    for kind in ("webhook", "ntfy"):
        add(kind, kind, url=url, allow_private=False)
        with pytest.raises(Refusal, match="private or special address"):
            actions.try_destination(kind, by=OPERATOR)
