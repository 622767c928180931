from axes.models import AccessAttempt
from django.urls import reverse

from apps.console import staff
from apps.console.accounts import two_step
from apps.core.actors import OPERATOR
from tests.accounts.person import (
    NEW_PASSWORD,
    after_password,
    code_for,
    is_in,
    key_on,
    recovery_codes_on,
    with_code,
)
from tests.installation import PASSWORD


def offered_key(client):
    return key_on(client.get(reverse("accounts:enrol")).text)


def send(client, name, **form):
    return client.post(reverse(f"accounts:{name}"), form)


def test_enrolment_takes_a_confirming_code_and_logs_other_browsers_out(ana, wait):
    here, elsewhere = after_password(), after_password()
    key = offered_key(here)
    assert offered_key(elsewhere) != key
    assert "not the code" in send(here, "enrol", code=code_for(key, 5)).text
    assert two_step.device_of(ana) is None

    shown = send(here, "enrol", code=code_for(key))
    assert len(set(recovery_codes_on(shown.text))) == 10
    assert "no-store" in shown["Cache-Control"]
    assert is_in(here)
    assert offered_key(here) != key
    assert not is_in(with_code(code_for(key)))
    two_step.reset_two_step("ana", by=OPERATOR)
    assert not is_in(elsewhere)


def test_a_browser_that_was_left_open_cannot_enrol_without_the_password(ana, wait):
    client = after_password()
    wait(601)
    code = code_for(offered_key(client))
    send(client, "enrol", code=code)
    assert two_step.device_of(ana) is None
    send(client, "enrol", code=code, password=PASSWORD)
    assert two_step.device_of(ana)


def test_moving_to_another_app_takes_a_code_of_the_old_one(ana, phone):
    client = with_code(phone.code())
    key = offered_key(client)
    send(client, "enrol", code=code_for(key))
    assert two_step.device_of(ana).key != key
    send(client, "enrol", code=code_for(key), current_code=phone.recovery_codes[0])
    assert two_step.device_of(ana).key == key
    assert not is_in(with_code(phone.recovery_codes[1]))


def test_new_recovery_codes_replace_the_old(phone):
    client = with_code(phone.code())
    shown = send(client, "codes", password=PASSWORD, code=phone.recovery_codes[0])
    assert is_in(with_code(recovery_codes_on(shown.text)[0]))
    assert not is_in(with_code(phone.recovery_codes[1]))


def test_turning_it_off_takes_both_steps_and_is_refused_while_required(ana, phone):
    client, code = with_code(phone.code()), phone.recovery_codes[0]
    assert "not your password" in send(client, "turn_off", password="wrong", code=code).text
    two_step.require_two_step(True, by=OPERATOR)
    assert "owner requires" in send(client, "turn_off", password=PASSWORD, code=code).text
    two_step.require_two_step(False, by=OPERATOR)
    send(client, "turn_off", password=PASSWORD, code=code)
    assert two_step.device_of(ana) is None
    assert is_in(client)


def test_a_new_password_keeps_only_this_browser_logged_in(ana):
    here, elsewhere = after_password(), after_password()
    send(here, "password", password=PASSWORD, new_password=NEW_PASSWORD, repeated=NEW_PASSWORD)
    assert (is_in(here), is_in(elsewhere)) == (True, False)
    assert is_in(after_password(password=NEW_PASSWORD))


def test_guesses_at_the_current_password_are_throttled_and_record_no_secret(ana):
    client, new = after_password(), {"new_password": NEW_PASSWORD, "repeated": NEW_PASSWORD}
    for _ in range(5):
        send(client, "password", password="wrong", **new)
    assert send(client, "password", password=PASSWORD, **new).status_code == 429
    assert staff.find("ana").check_password(PASSWORD)
    assert NEW_PASSWORD not in AccessAttempt.objects.get().post_data


def test_the_address_that_resets_go_to_changes_only_with_the_password(ana):
    client = after_password()
    send(client, "email", email="new@example.org", password="wrong")
    assert staff.find("ana").email == "ana@example.org"
    send(client, "email", email="new@example.org", password=PASSWORD)
    assert staff.find("ana").email == "new@example.org"


def test_logging_out_elsewhere_spares_this_browser_and_other_people(ana, console):
    here, elsewhere, colleague = after_password(), after_password(), console("viewer")
    send(here, "log_out_elsewhere")
    assert (is_in(here), is_in(elsewhere), is_in(colleague)) == (True, False, True)
