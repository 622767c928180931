from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connections
from django.db.models import F
from django.urls import URLResolver, get_resolver, is_valid_path, reverse
from django.utils.regex_helper import normalize
from django_otp.plugins.otp_totp.models import TOTPDevice

from apps.console import staff
from apps.console.accounts import two_step
from apps.console.accounts.models import RecoveryCode
from apps.core.actions import agreed
from apps.core.actors import OPERATOR, StaffRole
from apps.core.errors import NotAllowed, Refusal
from apps.store import installation, notifications, switches
from tests.accounts.person import NEW_PASSWORD, after_password, enter, is_in, with_code


def every_url(patterns=None, prefix="/"):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        template, names = normalize(entry.pattern.regex.pattern)[0]
        url = prefix + template % dict.fromkeys(names, "1")
        if isinstance(entry, URLResolver):
            yield from every_url(entry.url_patterns, url)
        else:
            yield url


def not_sent_to(client, place):
    """The URLs that answer in any other way than with a redirect to `place`."""
    urls = list(filter(is_valid_path, every_url()))
    assert len(urls) > 50
    return {url for url in urls if not client.get(url).get("Location", "").startswith(place)}


def sit_out_pause():
    earlier = F("throttling_failure_timestamp") - timedelta(hours=1)
    TOTPDevice.objects.update(throttling_failure_timestamp=earlier)


def test_a_login_takes_the_password_and_then_a_code(phone):
    client = after_password()
    assert not is_in(client)
    url = reverse("accounts:second_step", query={"next": "/jobs/"})
    assert client.post(url, {"code": phone.code()}).url == "/jobs/"
    assert is_in(client)


def test_the_password_alone_opens_only_the_page_for_the_code(phone, client):
    open_to_all = not_sent_to(client, "/login/")
    assert "/" not in open_to_all
    assert not_sent_to(after_password(), "/login/") - open_to_all == {"/account/code/"}


def test_a_session_that_skipped_the_code_opens_no_download(ana, phone, client):
    client.force_login(ana)
    assert client.get(reverse("workspace:download", args=[1, "a"])).url.startswith("/login/")


def test_a_code_alone_opens_nothing(phone, client):
    assert enter(client, phone.code()).url.startswith("/login/")


@pytest.mark.parametrize("meanwhile", ["time passes", "password changes", "switched off"])
def test_the_first_step_does_not_keep(phone, wait, meanwhile):
    client = after_password()
    match meanwhile:
        case "time passes":
            wait(601)
        case "password changes":
            staff.change_staff("ana", password=NEW_PASSWORD, by=OPERATOR, confirm=agreed)
        case "switched off":
            staff.change_staff("ana", active=False, by=OPERATOR, confirm=agreed)
    assert enter(client, phone.code()).url.startswith("/login/")


def test_a_code_works_once(phone):
    assert is_in(with_code(phone.code()))
    assert not is_in(with_code(phone.code()))


@pytest.mark.parametrize(("age", "works"), [(30, True), (60, False)])
def test_a_code_outlasts_its_half_minute_by_one_more(phone, wait, age, works):
    code = phone.code()
    wait(age)
    assert is_in(with_code(code)) is works


def test_codes_may_be_typed_as_people_type_them(phone, wait):
    assert is_in(with_code(f" {phone.code()[:3]} {phone.code()[3:]} "))
    wait(30)
    assert is_in(with_code("".join(chr(0xFF10 + int(digit)) for digit in phone.code())))
    copied = phone.recovery_codes[0].upper().replace("-", " ").replace("0", "O").replace("1", "l")
    assert is_in(with_code(copied))


def test_a_recovery_code_works_once_and_only_its_hash_is_kept(phone):
    code = phone.recovery_codes[0]
    assert code.replace("-", "") not in str(list(RecoveryCode.objects.values())).replace("-", "")
    assert is_in(with_code(code))
    assert not is_in(with_code(code))
    assert RecoveryCode.objects.count() == 9


def test_wrong_codes_pause_the_account_in_every_browser_and_the_admins_hear(phone):
    for wrong in ["12345", "abcd-abcd-abcd-abcd", "é", "-"] * 2:
        sit_out_pause()
        assert "is wrong" in enter(after_password(), wrong).text
    for right in (phone.code(), phone.recovery_codes[0]):
        assert "Try again in" in enter(after_password(), right).text
    notices = notifications.notices(installation.current(), OPERATOR)
    assert [notice.title for notice in notices] == ["5 wrong codes in a row for ana"]
    sit_out_pause()
    assert is_in(with_code(phone.recovery_codes[0]))


def test_one_code_sent_several_times_at_once_passes_once(ana, phone):
    def passes(code):
        try:
            return bool(two_step.check(ana, code))
        except Refusal:
            return False
        finally:
            connections.close_all()

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(passes, [phone.code()] * 4)) == 1


def test_when_it_is_required_every_url_leads_to_enrolment(ana):
    client = after_password()
    two_step.require_two_step(True, by=OPERATOR)
    others = not_sent_to(client, "/account/two-step/?")
    assert others == {"/account/two-step/", "/account/link/", "/logout/"}


def test_only_an_owner_requires_it_or_rolls_that_back(console):
    store, admin = installation.current(), console("admin")
    before = switches.snapshot(by=OPERATOR)
    assert admin.post(reverse("staff:require")).status_code == 403
    console("owner").post(reverse("staff:require"))
    assert next(switches.history(store)).by == "the-owner"

    with pytest.raises(NotAllowed):
        switches.roll_back_switches(before.id, confirm=agreed, by=staff.find("the-admin").actor)
    assert two_step.is_required()
    switches.roll_back_switches(before.id, confirm=agreed, by=OPERATOR)
    assert not two_step.is_required()


def test_an_admin_resets_a_lost_device_which_logs_it_out(ana, phone, console):
    lost, url = with_code(phone.code()), reverse("staff:reset_device", args=[ana.pk])
    assert console("member").post(url).status_code == 403
    assert is_in(lost)
    console("admin").post(url)
    assert not is_in(lost)
    assert not RecoveryCode.objects.exists()
    assert is_in(after_password())


def test_nobody_resets_their_own_device_without_a_code(phone):
    owner = staff.change_staff("ana", role=StaffRole.OWNER, by=OPERATOR, confirm=agreed)
    with pytest.raises(Refusal, match="That is you"):
        two_step.reset_two_step("ana", by=owner.actor)


def test_the_operator_resets_a_device_and_requires_one(phone, cli):
    assert cli.run("staff", "reset-two-step", "Ana")["two_step"] is False
    assert cli.run("staff", "two-step", "--required") == {"required": True}
    assert after_password().get("/").url.startswith(reverse("accounts:enrol"))
