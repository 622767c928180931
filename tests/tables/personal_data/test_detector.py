from pathlib import Path

import pytest

from apps.tables.personal_data import classify, find
from tests.tables.personal_data import labelled

DATA = Path(__file__).parents[4] / "shared" / "data"
#: What it is known to get wrong in tuning.txt.
MISSED = {
    *("applicants.Adjustments needed", "charges.Card Name", "charges.Customer Description"),
    *("eleves.PAI", "encomendas.Destinatário", "sheet1.column_4"),
}
FALSE_ALARMS = {"builds.triggered_by", "flights.origin", "ledger.counterparty"}


def test_tables_in_many_languages_are_judged_as_labelled():
    personal, others, closed = labelled.score("tuning.txt")
    assert (personal - closed, others & closed) == (MISSED, FALSE_ALARMS)


@pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")
def test_people_are_closed_and_northwinds_business_stays_open():
    def closed(path):
        return labelled.closed(Path(path).stem, (DATA / path).read_bytes())

    headers = (DATA / "reports/people.csv").read_text().splitlines()[0].split(",")
    assert set(headers) - closed("reports/people.csv") == {"department"}
    assert closed("northwind/customers.csv") == {"contact_name", "address", "phone", "fax"}
    assert closed("northwind/orders.csv") == {"ship_address"}
    assert closed("northwind/order_details.csv") == set()


@pytest.mark.parametrize(
    ("valid", "mistyped", "kind"),
    [
        ("DE89 3704 0044 0532 0130 00", "DE89 3704 0044 0532 0130 01", "bank_account"),
        ("4111 1111 1111 1111", "4111 1111 1111 1112", "card"),
        ("12345678Z", "12345678A", "national_id"),
        ("RSSMRA85T10A562S", "RSSMRA85T10A562T", "national_id"),
    ],
)
def test_a_number_counts_only_if_its_check_holds(valid, mistyped, kind):
    assert [(each.kind, each.value) for each in find(f"It is {valid}.")] == [(kind, valid)]
    assert classify("x", "text", [valid]) == kind
    assert (find(f"It is {mistyped}."), classify("x", "text", [mistyped])) == ([], None)


def test_json_and_arrays_are_looked_into():
    assert classify("doc", "jsonb", ['{"user": {"salary": 81234}}']) == "pay"
    assert classify("seen", "text[]", ['{none,"ann@example.com"}']) == "email"
    assert classify("doc", "jsonb", ['{"order": {"total": 81234}}']) is None
