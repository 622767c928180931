import pytest

from tests.tables.reading.tables import column, read


@pytest.mark.parametrize(
    ("header", "value", "expected"),
    [
        ("who", "ana@example.test", "email"),
        ("notes", "ask Ana <ana@example.test>", "email"),
        ("E-mail", "", "email"),
        ("contact", "+34 600 111 222", "phone"),
        ("contact", "(555) 123-4567", "phone"),
        ("contact", "555-123-4567", "phone"),
        ("Phone Number", "600111222", "phone"),
        ("Mobile", "600111222", "phone"),
        ("Password", "1234", "credential"),
        ("apiKey", "abc", "credential"),
        ("value", "postgres://ana:pw@db/crm", "credential"),
        ("id", "1161380288898609914", None),
        ("order_ref", "555-123-4567", None),
        ("zip", "01569-1234", None),
        ("day", "2026-01-31", None),
        ("revenue", "1 234 567,89", None),
        ("mobile", "1520", None),
        ("phone_model", "Pixel 9", None),
        ("email_sent", "true", None),
        ("token_count", "1200", None),
        ("package", "left-pad@1.3.0", None),
        ("icon", "logo@2x.png", None),
    ],
)
def test_columns_are_flagged_by_their_values_and_header(header, value, expected):
    assert read(column(value, header=header)).dataset.columns[-1].looks_like == expected


def test_one_address_deep_in_a_column_flags_it(small_blocks):
    table = read(column(*["none"] * 330, "ana@example.test", *["none"] * 50))
    assert table.dataset.columns[-1].looks_like == "email"
