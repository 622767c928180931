import pytest

from tests.tables.reading.tables import column, read, refusal


@pytest.mark.parametrize(
    ("kind", "typed", "stored"),
    [
        ("text", "1.50", "1.50"),
        ("text", "007", "007"),
        ("text", "n/a", "n/a"),
        ("bigint", "12.0", "12"),
        ("smallint", "-32768", "-32768"),
        ("numeric(4,2)", "12,5000", "12.5000"),
        ("numeric(2,2)", "0.25", "0.25"),
        ("double precision", "1E3", "1000"),
        ("boolean", "0", "false"),
        ("date", "20260131", "2026-01-31"),
        ("timestamp without time zone", "31/01/2026", "2026-01-31"),
        ("interval", "1 day", "1 day"),
        ("crm.mood", "05/02/2026", "05/02/2026"),
    ],
)
def test_a_column_of_the_table_is_read_as_its_type(kind, typed, stored):
    table = read(column(typed), existing={"x": kind})
    assert (table.types[-1], table.values) == (kind, [stored])


@pytest.mark.parametrize(
    ("kind", "usual", "odd"),
    [
        ("bigint", "1", "1.5"),
        ("bigint", "1", "007"),
        ("bigint", "1", "1.000"),
        ("bigint", "1", "many"),
        ("integer", "1", "2147483648"),
        ("numeric(10,2)", "1.25", "1.255"),
        ("numeric(4,2)", "1.25", "100"),
        ("numeric(4,-2)", "1200", "1250"),
        ("character varying(2)", "ab", "abc"),
        ("boolean", "true", "maybe"),
        ("date", "2026-01-01", "2026-01-01 10:00"),
        ("date", "2026-01-01", "05/02/2026"),
        ("time(0) without time zone", "10:00:00", "10:00:00.5"),
        ("timestamp without time zone", "2026-01-01 10:00:00", "2026-01-01 10:00:00Z"),
        ("timestamp with time zone", "2026-01-01 10:00:00Z", "2026-01-01 10:00:00"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_by_line(kind, usual, odd, small_blocks):
    message = refusal(column(*[usual] * 200, odd, usual), existing={"x": kind})
    assert message.startswith(f'Line 202, column x: "{odd}"')


def test_type_accepts_the_loss_of_zeros_but_cannot_widen_the_table():
    assert read(column("007"), existing={"x": "bigint"}, types={"x": "int"}).values == ["7"]
    assert "never rounded" in refusal(
        column("1.5"), existing={"x": "bigint"}, types={"x": "numeric"}
    )


def test_type_text_changes_nothing():
    assert read(column("'=1", "e\u0301"), types={"x": "text"}).values == ["'=1", "e\u0301"]
