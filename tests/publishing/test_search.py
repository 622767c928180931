"""The finished page is searched, prose included."""

import pytest

from apps.publishing import rendering
from apps.publishing.gate import search, sources
from apps.publishing.gate.denials import SchemaSnapshot
from apps.publishing.page_source import PageSource
from apps.tables.sql_text import AppCode
from tests.publishing.conftest import folder, label, manuscript, publish, report, site

NO_TABLES = SchemaSnapshot(0, [], AppCode())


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
        PageSource(texts={"a.md": "---\ntitle: A\ndescription: José Pedro Freyre\n---\n"}),
        folder(**{"José Pedro Freyre/notes": "# Notes"}),
    ):
        with subtests.test(repr(source)):
            assert "A value of the confidential column crm.people.name is in" in found(source)[0]
    assert "crm.people.more" in found("A dog called Wellington")[0]
    assert "crm.customers.phone" in found("Ring 555 0134")[0]


def test_a_value_copied_into_an_open_column_is_still_found(crm):
    crm("UPDATE crm.customers SET company = phone")
    label("crm.customers.company", "internal")
    messages = found(report("select company from crm.customers"))
    assert "crm.customers.phone is in the page news, and so are 2 more" in messages[0]
    assert "555" not in "".join(messages)


def test_figures_dates_and_short_values_that_chance_explains_raise_no_alarm(secrets):
    prose = "Yes, grade A. We sold 1200 anvils."
    figures = "select 245584.75 as a, 5550134 as b, 12345678901 as c, now() as d, 0.5550134 as e"
    assert found(f"{prose}\n\n{report(figures, 'chart=line')}") == []
    assert found("The shop opened on 1980-02-03.") == []


@pytest.fixture
def staff(crm):
    """Among 3,000 colleagues, any salary is someone's."""
    crm("""CREATE TABLE crm.staff (id int, who text, country text, salary numeric, born date,
                                   illness text, extras jsonb);
           INSERT INTO crm.staff VALUES
               (90001, 'Maria Anders', 'Land 1', 81234, '1990-01-31', 'Gout', '{"bonus": 4321}'),
               (90002, 'Bo Ødegård', 'Land 2', 64000, '1985-07-14', NULL, NULL),
               (90003, 'Kim', 'Land 2', 70123.45, NULL, NULL, NULL);
           INSERT INTO crm.staff
           SELECT n, 'Worker', (ARRAY['Spain', 'Peru', 'Chad'])[n % 3 + 1], 80000 + n,
                  date '1988-01-01' + n, 'Flu'
           FROM generate_series(1, 3000) n""")
    for column in ("id", "who", "country"):
        label(f"crm.staff.{column}", "internal")
    for column in ("salary", "born", "illness", "extras"):
        label(f"crm.staff.{column}", "confidential")


def test_a_short_value_is_found_beside_another_of_its_row(staff, subtests):
    amounts = ["81,234", "81234", "€81.234,00", "81\u202f234 kr", "CHF81'234", "$81,234.00"]
    days = ["31/01/1990", "1/31/90", "31. Januar 1990", "Jan 31st, 1990", "31 de enero de 1990"]
    for column, pages in {
        "salary": [
            *(f"Maria earns {amount}." for amount in amounts),
            "## Ms Anders\n\n- Salary: **81,234**",
            "Number 90001 gets 81,234",
            "Ødegård is on 64k",
            "Kim earns about 70,123",
            "| Who | Pay |\n|---|---|\n| Maria | 81,234 |",
            report("select 'Maria' as who, 81234 as pay", "chart=bar"),
        ],
        "born": [f"Maria was born on {day}." for day in days],
        "illness": ["Maria has Gout."],
        "extras": ["Maria got 4,321 more."],
    }.items():
        for source in pages:
            with subtests.test(source):
                [message] = found(source)
                assert f"confidential column crm.staff.{column} is in" in message


def test_a_short_value_that_chance_explains_is_not(staff, subtests):
    by_country = "select country, count(*) as people, 81232 + min(id) as revenue from crm.staff "
    for source in (
        "We shipped 81,234 parcels.",
        "Bo shipped 81,234 parcels.",
        "Maria shipped 81,235 parcels.",
        "Peru bought 81,235, Spain 81,233 and Chad 81,234.",
        f"Maria spoke. {'Then came lunch. ' * 20}We shipped 81,234 parcels.",
        "| Who | Parcels |\n|---|---|\n| Maria | 12 |\n| Bo | 81,234 |",
        "Flu is going round in Spain.",
        report(f"{by_country} group by 1", "chart=bar"),
    ):
        with subtests.test(source):
            assert found(source) == []


def test_an_exact_amount_of_a_small_column_is_found_alone(secrets):
    assert "crm.people.pay" in found("The highest pay is 245,584.61.")[0]


def test_a_country_is_not_taken_for_someones_surname(secrets, crm):
    crm("INSERT INTO crm.people (name) VALUES ('France'), ('Jordan')")
    assert found("We sell to France and Jordan.") == []


def test_a_locked_table_is_one_finding_that_names_it(secrets, agent_sql, monkeypatch):
    monkeypatch.setattr(sources, "LOCK_SECONDS", 0.2)
    with agent_sql.transaction():
        agent_sql.execute("LOCK TABLE crm.people")
        [locked, phone] = sorted(found("Ring 555 0134 about the 1200"), reverse=True)
        publish("Hello", override="Nothing in it is about people.")
    assert "news" in site()
    assert locked.startswith("crm.people could not be searched")
    assert "lock" in locked
    assert "crm.customers.phone" in phone


@pytest.mark.parametrize(
    ("text", "what"),
    [
        ("Pay DE89 3704 0044 0532 0130 00 now", "A bank account"),
        ("4111 1111 1111 1111", "A card number"),
        ("078-05-1121", "A national id"),
        ("from 81.2.69.142", "An IP address"),
        ("password: hunter2024", "A credential"),
    ],
)
def test_personal_data_that_is_in_no_column_is_found(text, what):
    [finding] = search.search({"the page": text}, NO_TABLES)
    assert finding.message == f"{what} is in the page."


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
