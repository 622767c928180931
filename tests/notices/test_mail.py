import pytest

from apps.console import jobs, staff
from apps.console.models import Staff
from apps.core.actions import agreed
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed, Refusal
from apps.notices import actions
from apps.notices.models import Destination
from apps.store.notifications import notify
from tests.store import smtp

# aiosmtpd cannot tell that a connection has had TLS from its start.
pytestmark = pytest.mark.filterwarnings("ignore:Requiring AUTH while not requiring TLS")
LOGIN = {"sender": "b@example.org", "username": "bulkhead"}


@pytest.fixture
def set_up(add, certificate):
    def set_up(server, security, **changes):
        where = {"server": "127.0.0.1", "port": server.port, "security": security}
        secrets = {"password": "pass word", "authority": certificate.text}
        return add("mail", "email", **LOGIN | where | secrets | changes)

    return set_up


def mail_notices():
    return jobs.all_jobs()["mail-notices"].run(None)


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_mail_goes_over_tls_with_a_login(security, set_up, certificate):
    with smtp.serving(security, certificate.tls) as server:
        set_up(server, security)
        issued = staff.invite_staff("zoë", StaffRole.ADMIN, "zoe@example.org", by=OPERATOR)
        notify("marker", "marker", headline="A scheduled job failed", link="/jobs/")
        assert mail_notices() == "Messages sent: 1."
    invitation, notice = server.messages
    assert issued.url in invitation.get_content()
    assert "zoë" in invitation.get_content()
    assert notice["Subject"] == "[Bulkhead] A scheduled job failed"
    assert "marker" not in notice.as_string()
    assert server.logins == [smtp.LOGIN] * 2


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_the_server_of_bulkhead_yaml_is_verified_and_logged_in_to(
    security, db, settings, monkeypatch, certificate, tmp_path
):
    (password := tmp_path / "password").touch(0o600)
    password.write_text("pass word\n")
    Staff.objects.create(username="ana", role="admin", email="ana@example.org")
    notify("Hello")
    with smtp.serving(security, certificate.tls) as server:
        where = {"host": "127.0.0.1", "port": server.port, "security": security}
        config = settings.HOME.config.changed(email=LOGIN | where | {"password_file": password})
        monkeypatch.setitem(vars(settings.HOME), "config", config)
        with pytest.raises(Refusal, match="certificate verify failed"):
            mail_notices()
        assert not server.logins
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.path))
        assert mail_notices() == "Messages sent: 1."
    assert server.logins == [smtp.LOGIN]


@pytest.mark.parametrize(
    ("offers", "changes", "said"),
    [
        ("starttls", {"password": "wrong one"}, "refused the user name or the password"),
        ("starttls", {"authority": ""}, "cannot be trusted"),
        ("none", {}, "does not offer STARTTLS"),
    ],
)
def test_a_test_says_what_is_wrong(offers, changes, said, set_up, certificate):
    with smtp.serving(offers, certificate.tls) as server:
        set_up(server, "starttls", **changes)
        with pytest.raises(Refusal, match=said):
            actions.try_destination("mail", by=OPERATOR)
    assert not server.messages
    assert smtp.LOGIN not in server.logins
    assert said in Destination.objects.get().fault


def test_a_server_on_this_machine_is_refused_at_once_unless_it_is_allowed(set_up):
    with pytest.raises(Refusal, match="on this machine needs"):
        set_up(smtp.Mailbox(1), "none", allow_private=False)


def test_a_refused_address_holds_up_nobody_else(set_up, certificate):
    for name, address in {"abe": "nobody@example.org", "ana": "ana@example.org"}.items():
        Staff.objects.create(username=name, role="admin", email=address)
    notify("Hello")
    with smtp.serving("tls", certificate.tls) as server:
        set_up(server, "tls")
        with pytest.raises(Refusal, match="address of abe was refused"):
            mail_notices()
    assert [message["To"] for message in server.messages] == ["ana@example.org"]


def test_only_an_owner_chooses_the_server_that_gets_everyones_reset_links(set_up):
    admin, server = Actor("ana", StaffRole.ADMIN), smtp.Mailbox(1)
    with pytest.raises(NotAllowed):
        set_up(server, "tls", by=admin)
    assert not Destination.objects.exists()
    set_up(server, "tls")
    with pytest.raises(NotAllowed):
        actions.remove_destination("mail", by=admin, confirm=agreed)
    actions.remove_destination("mail", by=OPERATOR, confirm=agreed)
    assert not staff.sends_mail()
