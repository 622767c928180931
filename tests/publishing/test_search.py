"""The finished page is searched, prose included."""

import pytest

from apps.publishing import rendering
from apps.publishing.gate import search
from apps.publishing.gate.survey import Survey
from apps.publishing.manuscripts import Manuscript
from apps.tables.references import AppCode
from tests.publishing.conftest import folder, label, manuscript, report

NO_TABLES = Survey(0, [], AppCode())


def found(source):
    source = manuscript(source) if isinstance(source, str) else source
    return [finding.message for finding in rendering.render(source).findings]


@pytest.fixture
def secrets(crm):
    crm("""CREATE TABLE crm.people (name text, grade text, born date, pay numeric, more jsonb);
           INSERT INTO crm.people VALUES
               ('José Pedro Freyre', 'Yes', '1980-02-03', 1200, '{"pets": ["Wellington"]}'),
               ('田中さくら子', 'A', NULL, 245584.61, NULL)""")
    for column in ("name", "grade", "born", "pay", "more"):
        label(f"crm.people.{column}", "confidential")


def test_a_confidential_value_is_found_wherever_and_however_it_is_written(secrets, subtests):
    for source in (
        "Thanks to José Pedro Freyre.",
        "JOSE PEDRO FREYRE's order",
        "José\nPedro&nbsp;**Frey**re",
        "Jos&eacute; Pedro Frey\u200bre",
        "[a friend](https://example.org/?q=Jos%C3%A9+Pedro+Freyre)",
        "昨日田中さくら子さんが来た",
        report("select 'José Pedro ' || 'Freyre' as who"),
        manuscript("Hello", slug="jose-pedro-freyre"),
        Manuscript(texts={"a.md": "---\ntitle: A\ndescription: José Pedro Freyre\n---\n"}),
        folder(**{"José Pedro Freyre/notes": "# Notes"}),
    ):
        with subtests.test(repr(source)):
            assert "A value of the confidential column crm.people.name is in" in found(source)[0]
    assert "crm.people.more" in found("A dog called Wellington")[0]
    assert "crm.customers.phone" in found("Ring 555 0134")[0]


def test_a_value_copied_into_an_open_column_is_still_found(crm):
    crm("UPDATE crm.customers SET company = phone")
    messages = found(report("select company from crm.customers"))
    assert "crm.customers.phone is in the page news, and so are 2 more" in messages[0]
    assert "555" not in "".join(messages)


def test_figures_dates_and_short_values_raise_no_alarm(secrets):
    prose = "Yes, grade A. On 1980-02-03, 1200 of 245,584.61 (245584.61) went to Pedro."
    figures = "select 245584.61 as a, 5550134 as b, 12345678901 as c, now() as d, 0.5550134 as e"
    assert found(f"{prose}\n\n{report(figures, 'chart=line')}") == []


@pytest.mark.parametrize(
    "text",
    [
        "ana@example.org",
        "mailto:a.b+c@mail.example.co.uk",
        "ana\uff20example.org",
        "+34 600 111 222",
        "+14155552671",
        "(171) 555-7788",
        "415\u2011555\u20112671",
        "030-0074321",
        "01 23 45 67 89",
        "40.32.21.21 or 020 7946 0958",
        "電話は03-1234-5678です",
        f"{'お問い合わせは' * 10}ana@example.org{'までお願いします' * 4}",
    ],
)
def test_addresses_and_phone_numbers_are_found_with_no_table_to_match(text):
    assert search.search({"the page": f"Write to {text}, please."}, NO_TABLES)


@pytest.mark.parametrize(
    "text",
    [
        "1,265,793.04 and 1.265.793,04 and 1 265 793",
        "+1 234 567, or +12.5%",
        "1996-1998, 2024-01-31 09:30:00+02, 04/07/1997, 01.02.2024",
        "(2023) 100 200",
        "order 10248, version 1.2.3, 192.168.0.1",
        "ISBN 978-3-16-148410-0",
        "logo@2x.png, git@example.org:a/b.git, @ana",
        "550e8400-e29b-41d4-a716-446655440000",
    ],
)
def test_what_only_resembles_one_is_not(text):
    assert search.search({"the page": text}, NO_TABLES) == []
