import pytest

from apps.connectors import access_requests, actions, calling, client
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed, Refusal
from apps.system.api import operations
from apps.system.api.connectors import ConnectorChange
from apps.system.api.secrets import NewSecret

MEMBER = Actor("max", StaffRole.MEMBER)
pytestmark = pytest.mark.usefixtures("db")


def first_use(name, by=AGENT):
    """As an SDK would make it, with none of our client's help."""
    with client.http_client(by) as http:
        assert http.get(f"/call/{name}/users").status_code == 403
    access_requests.collect()
    return Request.objects.inbox().get(subject=actions.use_subject(name, client.surface_of(by)))


def test_a_first_use_is_one_request_and_approval_is_for_that_surface(connect, upstream):
    name = connect(surfaces=[])
    request = first_use(name)
    assert (first_use(name), request.asked_by, upstream.seen) == (request, "agent", [])
    with pytest.raises(NotAllowed):
        workflow.approve_request(request.pk, by=MEMBER)
    workflow.approve_request(request.pk, by=OPERATOR)
    assert calling.call_connector(name, "GET", "/users", by=AGENT).status == 200
    with pytest.raises(Refusal, match=f"bulkhead approve {request.pk + 1}"):
        calling.call_connector(name, "GET", "/users", by=MEMBER)


def test_both_surfaces_can_wait_at_once(connect):
    name = connect(surfaces=[])
    for request in (first_use(name), first_use(name, MEMBER)):
        workflow.approve_request(request.pk, by=OPERATOR)
    assert actions.get_connector(name, by=OPERATOR).surfaces == ("agent", "console")


def test_an_approval_holds_only_for_the_connector_that_was_shown(connect):
    name = connect(surfaces=[], methods=["GET"])
    request, shown = first_use(name), actions.get_connector(name, by=OPERATOR)
    wider = shown.changed(methods=["GET", "DELETE"])
    client.ask(operations.CHANGE_CONNECTOR, ConnectorChange(before=shown, after=wider), by=OPERATOR)
    with pytest.raises(Refusal, match="has changed"):
        workflow.approve_request(request.pk, by=OPERATOR)
    actions.change_connector(wider, shown.changed(rate=1), by=OPERATOR)
    assert Request.objects.numbered(request.pk).state == "void"


def test_filling_in_a_credential_answers_the_request_for_it(system):
    request = access_requests.request_secret("asked-for", "bearer", "To read the CRM.", by=MEMBER)
    with pytest.raises(Refusal, match="must enter the value"):
        workflow.approve_request(request.pk, by=OPERATOR)
    actions.set_secret(NewSecret(name="asked-for", type="bearer", value="the-value"), by=OPERATOR)
    assert Request.objects.numbered(request.pk).state == "approved"


def test_a_request_for_a_new_value_is_not_answered_by_the_old_one(connect):
    name = connect()
    request = access_requests.request_secret(name, "bearer", "It has expired.", by=MEMBER)
    assert "new value" in request.title
    assert workflow.check_request(request.pk, by=OPERATOR).state == "held"
    with pytest.raises(Refusal, match="must enter the value"):
        workflow.approve_request(request.pk, by=OPERATOR)
    actions.set_secret(NewSecret(name=name, value="the-new-value"), by=OPERATOR)
    assert Request.objects.numbered(request.pk).state == "approved"


def test_a_request_that_does_not_say_when_it_was_made_needs_a_new_value_too(connect):
    wish = access_requests.SecretRequest(name=connect(), type="bearer", reason="It has expired.")
    request = workflow.ask(access_requests.SECRET_KIND, wish, by=MEMBER)
    with pytest.raises(Refusal, match="no value newer than this request"):
        workflow.approve_request(request.pk, by=OPERATOR)
    actions.set_secret(NewSecret(name=wish.name, value="the-new-value"), by=OPERATOR)
    assert Request.objects.numbered(request.pk).state == "approved"


def test_requests_about_a_connector_or_a_secret_go_with_it(connect):
    name = connect(surfaces=["console"])
    asked = [first_use(name), access_requests.request_secret(name, "bearer", "Old.", by=MEMBER)]

    actions.remove_connector(name, by=OPERATOR, confirm=agreed)
    assert list(Request.objects.inbox()) == asked[1:]
    actions.remove_secret(name, by=OPERATOR, confirm=agreed)
    assert not Request.objects.inbox()
    assert "erased the secret" in Request.objects.numbered(asked[1].pk).message


def test_a_request_that_an_edit_grants_is_withdrawn_with_word_of_that(connect):
    name = connect(surfaces=[])
    request, shown = first_use(name), actions.get_connector(name, by=OPERATOR)
    actions.change_connector(shown, shown.changed(surfaces=["agent"]), by=OPERATOR)
    assert Request.objects.numbered(request.pk).message.endswith("The agent may now use it.")
