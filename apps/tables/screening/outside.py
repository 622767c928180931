"""Judging columns that are kept outside PostgreSQL, by the detector and by their values."""

from collections.abc import Mapping

from apps.tables import connections, personal_data, screening
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from apps.tables.screening import evidence, judging, matching
from apps.tables.screening.evidence import Attribute


def judge(
    table: str, types: Mapping[str, str], values: Mapping[str, list[str]]
) -> dict[str, tuple[Label, str]]:
    """Of the columns whose `values` are given, those to close: each with its label and why."""
    screening.screen()
    verdicts = {}
    for name, sample in values.items():
        others = [other for other in types if other != name]
        kind = personal_data.classify(name, types[name], sample, table=table, neighbours=others)
        if kind:
            verdicts[name] = Label.CONFIDENTIAL, f"It looks like {kind.description}."
    columns = (
        Attribute(id=0, name=name, type=types[name], category="", label=Label.INTERNAL)
        for name in values
    )
    samples = (matching.Sample(column, values[column.name]) for column in columns)
    wanted = [sample for sample in samples if sample.could_tell]
    with evidence.connected() as connection:
        sources = evidence.tables(connection, ()).values() if wanted else ()
    with connections.reading(seconds=judging.STATEMENT_SECONDS) as reader:
        for source in (each for each in sources if each.is_readable and each.filled):
            for column in (c for c in source.columns if c.label.is_above(Label.UNLABELLED)):
                reason = f"It holds values of {ColumnName(source.table_name, column.name)}."
                for copy in matching.copies(reader, source, column, wanted):
                    before = verdicts.get(copy.column.name)
                    if before is None or column.label.is_above(before[0]):
                        verdicts[copy.column.name] = column.label, reason
    return verdicts
