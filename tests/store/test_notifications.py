import json
import re
from functools import partial

import pytest
from django.conf import settings
from django.urls import reverse
from pydantic import ValidationError

from apps.console import jobs
from apps.console.models import Staff
from apps.core.actors import OPERATOR, StaffRole
from apps.core.errors import Refusal
from apps.store import notifications, tasks
from apps.store.notifications import AgentNotice, notify, settle
from apps.store.records import NoticeId, now
from tests.fixtures.console import waiting
from tests.store import smtp


def notices(store):
    return list(notifications.notices(store, OPERATOR))


@pytest.fixture
def mail_server(configure):
    """E-mail is set up. `use(**changes)` changes how, and `send()` runs the job."""
    with smtp.serving() as server:
        where = {"host": "127.0.0.1", "port": server.port, "security": "none"}
        server.use = lambda **more: configure(email=where | {"sender": "b@example.org"} | more)
        server.send = lambda: jobs.all_jobs()["mail-notices"].run(None)
        server.use()
        Staff.objects.create(username="ana", role="admin", email="ana@example.org")
        yield server


def test_inbox_shows_each_rank_its_own_notices_as_text(console):
    notify("<b>For admins", "line 1\nline 2")
    notify("For all", rank=StaffRole.VIEWER)
    clients = [console("admin"), console("viewer")]
    admin, viewer = (each.get(reverse("store:notices")).text for each in clients)
    assert admin.index("For all") < admin.index("&lt;b&gt;For admins")
    assert [waiting(each)["Notices"] for each in clients] == [2, 1]
    assert "For admins" not in viewer


def test_opening_a_notice_delivers_it_and_leaves_it_unread_for_others(console, platform):
    notify("A job failed", link=reverse("console:jobs"))
    form = {"notice": notices(platform)[0].id, "open": ""}
    assert console("viewer").post(reverse("store:read"), form).url == reverse("store:notices")
    assert notices(platform)[0].delivered_at is None
    assert console("admin").post(reverse("store:read"), form).url == reverse("console:jobs")
    assert notices(platform)[0].delivered_at is not None
    assert notices(platform)[0].read_by == ("the-admin",)
    assert notifications.count_unread(platform, OPERATOR) == 1


def test_marking_all_as_read_covers_older_pages_and_spares_a_newer_notice(console, platform):
    for number in range(51):
        notify(f"Notice {number}.")
    admin = console("admin")
    first = admin.get(reverse("store:notices")).context
    assert "Notice 0." in admin.get(reverse("store:notices"), {"after": first["next"]}).text
    notify("Unseen")
    admin.post(reverse("store:read_all"), {"newest": first["rows"][0][0].id})
    assert [each.title for each in notices(platform) if not each.read_by] == ["Unseen"]


def test_key_notifies_once_and_settles(platform):
    notify("First", key="request:1")
    notify("Second", key="request:1")
    settle("request:1")
    settle("request:2")
    assert [each.title for each in notices(platform)] == ["First"]
    assert notifications.count_unread(platform, OPERATOR) == 0


def test_text_is_made_to_fit_and_a_link_stays_in_the_console(platform):
    notify("a\r\n" * 300, "\0 postgresql://ana:hunter2@db " + "x" * 9000)
    (notice,) = notices(platform)
    assert (len(notice.title), len(notice.body), "hunter2" in notice.body) == (200, 4000, False)
    for link in ("//example.org", "/\\example.org", "https://example.org", "/\t/example.org"):
        with pytest.raises(ValidationError):
            notify("Look", link=link)


def test_agents_notice_is_marked_and_cannot_silence_the_consoles(as_agent, platform):
    as_agent("from apps.store.notifications import notify; notify('Agent', key='k')")
    assert notices(platform) == []
    tasks.pass_on_notices()
    tasks.pass_on_notices()
    notify("Console", key="k")
    found = [(each.title, each.from_agent) for each in notices(platform)]
    assert (found, platform.list("audit:")) == ([("Console", False), ("Agent", True)], [])


def test_agents_notices_keep_their_order(platform):
    for title in ("Started", "Finished"):
        AgentNotice(id=NoticeId.new(), title=title).save(platform)

    tasks.pass_on_notices()

    assert [each.title for each in notices(platform)] == ["Finished", "Started"]


def test_there_is_no_mail_job_until_mail_is_set_up(db):
    assert "mail-notices" not in jobs.all_jobs()


def test_each_person_gets_one_message_once(mail_server, platform):
    Staff.objects.create(username="vic", role="viewer", email="vic@example.org")
    Staff.objects.create(username="gone", role="admin", email="g@example.org", is_active=False)
    notify(
        "Größe\r\nBcc: x@example.org",
        "a < b & c",
        headline="Größe",
        link="/jobs/",
        rank=StaffRole.VIEWER,
    )
    notify("Title", headline="For admins")
    mail_server.send()
    mail_server.send()
    ana, vic = mail_server.messages
    assert (ana["To"], ana["Subject"]) == ("ana@example.org", "[Bulkhead] 2 notices")
    assert (vic["Subject"], vic["Bcc"]) == ("[Bulkhead] Größe", None)
    assert vic.get_content().splitlines()[:2] == ["Größe", f"{settings.CONSOLE_URL}/jobs/"]
    assert "For admins" not in vic.get_content()
    assert not re.search("a < b|x@example|Title", ana.get_content())
    assert all(each.delivered_at for each in notices(platform))


def test_refused_address_holds_up_nobody_else(mail_server, platform):
    Staff.objects.create(username="abe", role="admin", email="nobody@example.org")
    notify("Hello")
    with pytest.raises(Refusal, match="address of abe was refused"):
        mail_server.send()
    assert notices(platform)[0].mailed_to == ("ana",)


def test_notice_waits_while_the_server_offers_no_tls(mail_server, platform, tmp_path):
    (password := tmp_path / "password").touch(0o600)
    password.write_text("pass word\r\n")
    login = {"username": "bulkhead", "password_file": str(password)}
    notify("Hello")
    mail_server.use(security="starttls", **login)
    with pytest.raises(Refusal, match="STARTTLS"):
        mail_server.send()
    assert not mail_server.logins
    assert notices(platform)[0].delivered_at is None
    mail_server.use(**login)
    assert mail_server.send() == "Messages sent: 1."
    assert mail_server.logins == [smtp.LOGIN]


def test_notices_from_before_the_index_show_with_their_readers(console, platform):
    for title, facts in {
        "New": {},
        "Read": {"read_by": ["the-admin"]},
        "Done": {"settled": True},
    }.items():
        stored = {"at": now().isoformat(), "id": NoticeId.new(), "title": title} | facts
        platform.set(f"notifications:{stored['id']}", json.dumps(stored))
    notify("Since the upgrade")
    page = console("admin").get(reverse("store:notices"))
    rows = [(notice.title, is_unread) for notice, is_unread in page.context["rows"]]
    assert rows == [("Since the upgrade", True), ("Done", False), ("Read", False), ("New", True)]
    assert waiting(page.client)["Notices"] == 2


def test_a_page_reads_no_more_of_a_long_history(console, reads):
    admin, viewer, costs = console("admin"), console("viewer"), []
    notify("For one", to="the-viewer")
    for more in (60, 600):
        for _ in range(more):
            notify("For admins")
        assert waiting(viewer)["Notices"] == 1
        assert waiting(admin)["Notices"] == 60 + 600 * len(costs)
        costs.append(
            [
                reads(partial(each.get, path))
                for each in (admin, viewer)
                for path in ("/notices/", "/waiting/")
            ]
        )
    assert costs[0] == costs[1]
