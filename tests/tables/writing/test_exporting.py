import io
import random

import pytest

from apps.core.actors import OPERATOR
from apps.tables import connections, exporting, importing, writing
from apps.tables.connections import QueryFailed
from apps.tables.names import TableName
from apps.tables.writing import FORMATS, write_rows

#: For each type, values as SQL spells them and as the CSV does.
VALUES = {
    "bigint": {"-9007199254740993": "-9007199254740993"},
    "numeric": {"-9.80": "-9.80", "1e-20": "0.00000000000000000001", "NaN": "NaN"},
    "float8": {"-1e300": "-1e+300", "0.30000000000000004": "0.30000000000000004"},
    "crm.debt": {"-1.5e-7": "-1.5e-07"},
    "boolean": {"yes": "true", "no": "false"},
    "crm.flag": {"yes": "true"},
    "date": {"1850-01-02": "1850-01-02", "-infinity": "-infinity"},
    "time": {"9:30": "09:30:00"},
    "timetz": {"10:00+02": "10:00:00+02:00", "10:00-03:30": "10:00:00-03:30"},
    "timestamp": {"2026-02-05T10:00:01.5": "2026-02-05 10:00:01.5"},
    "timestamptz": {"2026-02-05 10:00+01": "2026-02-05 09:00:00+00:00", "infinity": "infinity"},
    "interval": {"-1 month": "'-1 mons", "36:00": "36:00:00"},
    "text": {"": '""', "=1+1": "'=1+1", "+34 600": "+34 600", " a": '" a"', "\\N": '"\\N"'},
    "char(3)": {"@a": '"\'@a "'},
    "crm.sign": {"-a": "'-a"},
    "bytea": {"\\x0061": '"\\x0061"'},
    "uuid": {"0" * 32: "00000000-0000-0000-0000-000000000000"},
    "jsonb": {'{"a":1.10}': '"{""a"": 1.10}"', "-1e2": "-100"},
    "integer[]": {"{1,NULL}": '"{1,NULL}"', "[0:0]={1}": "[0:0]={1}"},
    "text[]": {'{"a b"}': '"{""a b""}"'},
    "int4range": {"[1,2]": '"[1,3)"'},
    "inet": {"10.0.0.1": "10.0.0.1"},
}


def export(name, format="csv"):
    return exporting.export_table(TableName.parse(name), by=OPERATOR).chunks(format)


def test_every_type_is_spelled_safely_and_imported_back_unchanged(run, rows, agent_sql):
    run("CREATE DOMAIN crm.debt float8; CREATE DOMAIN crm.flag boolean")
    run("CREATE TYPE crm.sign AS ENUM ('-a')")
    columns = ", ".join(f"c{n} {type}" for n, type in enumerate(VALUES))
    run(f"CREATE TABLE crm.every (id int PRIMARY KEY, {columns})")
    expected = []
    for n, values in enumerate(VALUES.values()):
        for value, field in values.items():
            id = len(expected)
            agent_sql.execute(f"INSERT INTO crm.every (id, c{n}) VALUES (%s, %s)", [id, value])
            expected.append(f"{id}{',' * (n + 1)}{field}{',' * (len(VALUES) - n - 1)}")

    file = b"".join(export("crm.every"))

    assert file.decode().split("\r\n")[1:] == [*expected, ""]
    run("DELETE FROM crm.every t WHERE concat(t.*) ~ 'infinity'")
    file = b"".join(export("crm.every"))
    run("CREATE TABLE crm.again (LIKE crm.every INCLUDING ALL)")
    order = importing.ImportOptions(table=TableName("crm", "again"), key=["id"])
    importing.import_file(io.BytesIO(file), "every.csv", order, by=OPERATOR)
    assert rows("crm.again") == rows("crm.every")


def test_a_batch_is_passed_unchecked_only_if_each_text_would_be(run, agent_sql, monkeypatch):
    monkeypatch.setattr(writing, "BATCH_ROWS", 2)
    rng = random.Random(1)
    pieces = [*"aaaa1111é ,;|\"'=+-@\t\r\n\\.\x1a\x1f\xa0\ufeff"]
    texts = [None, *("".join(rng.choices(pieces, k=rng.randrange(4))) for _ in range(1500))]
    table = list(enumerate(each for text in texts for each in rng.sample([text, "plain"], 2)))
    run("CREATE TABLE crm.texts (id int PRIMARY KEY, note text)")
    agent_sql.execute(
        "INSERT INTO crm.texts SELECT n - 1, t FROM unnest(%s::text[]) WITH ORDINALITY u (t, n)",
        [[text for _, text in table]],
    )

    assert b"".join(export("crm.texts")) == b"".join(write_rows("csv", ["id", "note"], table))


def test_an_empty_table_gives_its_header(run):
    run('CREATE TABLE crm.nothing (id int, "=a,b" text)')
    assert list(export("crm.nothing")) == [b'id,"\'=a,b"\r\n']


@pytest.mark.parametrize("format", FORMATS)
def test_a_view_that_fails_is_refused_before_any_byte(run, format):
    run("CREATE VIEW crm.broken AS SELECT 1 / (3 - n) AS n FROM generate_series(1, 3) n")
    with pytest.raises(QueryFailed, match="division by zero"):
        next(export("crm.broken", format))


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_an_export_starts_at_once_and_ends_its_query_when_dropped(run, format):
    run("CREATE VIEW crm.endless AS SELECT generate_series(1, 1e15::bigint) AS n")
    chunks = export("crm.endless", format)
    assert next(chunks)

    chunks.close()

    with connections.reading() as connection:
        held = "SELECT FROM pg_locks WHERE relation = 'crm.endless'::regclass"
        assert connection.execute(held).fetchall() == []
