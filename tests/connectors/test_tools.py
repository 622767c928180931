"""The tool runs here in the test's process. tests/agent has the client."""

import pytest

from apps.agent import toolkit
from apps.console.approvals import workflow
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.store import installation, lineage
from apps.tables.tools.importing import import_file


def test_an_import_reads_every_page_and_a_large_loss_waits_with_what_was_read(
    connect, upstream, run
):
    run("CREATE TABLE crm.items AS SELECT n::bigint AS id FROM generate_series(1, 200) n")
    upstream.on("/items", [{"id": 901}], link="</more>; rel=next")
    upstream.on("/more", [{"id": 902}])
    source = {"connector": connect(), "path": "/items"}

    looked = import_file(**source, table="crm.new", dry_run=True)
    assert (looked.change, looked.preview["tables"][0]["added"]) == (None, 2)
    assert import_file(**source, table="crm.new").rows == 2
    held = import_file(**source, table="crm.items", replace=True)
    assert (held.change, run("SELECT count(*) FROM crm.items")) == (None, [(200,)])

    upstream.on("/items", [{"id": 1}])
    workflow.approve_request(held.request, by=OPERATOR)
    assert run("SELECT id FROM crm.items ORDER BY 1") == [(901,), (902,)]
    ((_, origin),) = installation.current().items(lineage.prefix("table", "crm.items"))
    assert lineage.TableOrigin.model_validate_json(origin).kind == "connector"


def test_a_body_is_not_sent_after_confidential_data_was_read(connect, upstream, run, monkeypatch):
    upstream.on("/items", [{"id": 1}])
    source = {"connector": connect(), "path": "/items", "table": "crm.items"}
    monkeypatch.setattr(toolkit, "highest_read", lambda: "confidential")
    with pytest.raises(Refusal, match="has read confidential data"):
        import_file(**source, paging={"body": {"email": "ana@example.com"}})
    with pytest.raises(Refusal, match=r"no 'cursor'\. It takes method"):
        import_file(**source, paging={"cursor": "x"})
    assert upstream.seen == []
