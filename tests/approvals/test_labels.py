"""Anyone may raise a label, and lowering one is a request."""

import pytest

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.errors import Refusal
from apps.tables import labels
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from tests.approvals.conftest import ADMIN, MEMBER

NOTE = ColumnName.parse("crm.leads.note")


@pytest.fixture(autouse=True)
def leads(agent_sql):
    agent_sql.execute("CREATE SCHEMA crm; CREATE TABLE crm.leads (note text, other text)")


def test_a_member_raises_at_once_and_lowers_by_request(console):
    assert labels.label_column(NOTE, Label.CONFIDENTIAL, by=MEMBER).request is None
    asked = labels.label_column(NOTE, Label.PUBLIC, by=MEMBER).request
    assert labels.current(NOTE) == "confidential"
    assert "may refresh with nobody looking" in console("admin").get(asked.get_absolute_url()).text
    workflow.approve_request(asked.pk, by=ADMIN)
    assert labels.current(NOTE) == "public"


def test_an_admins_own_lowering_is_on_the_record():
    assert labels.label_column(NOTE, Label.PUBLIC, by=ADMIN).request is None
    record = Request.objects.get()
    assert (labels.current(NOTE), record.state, record.decided_by) == ("public", "approved", "ana")


def test_an_approval_does_not_pass_to_a_column_that_took_the_name(agent_sql, agent_asks):
    number = agent_asks("label", '{"column": "crm.leads.note", "label": "public"}')
    workflow.check(number)
    agent_sql.execute(
        "RESET ROLE; ALTER TABLE crm.leads RENAME note TO old; "
        "ALTER TABLE crm.leads RENAME other TO note"
    )
    with pytest.raises(Refusal, match="has changed since"):
        workflow.approve_request(number, by=ADMIN)
    assert labels.current(NOTE) == "internal"
