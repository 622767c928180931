"""Which columns a query reads, as PostgreSQL itself counts them when it checks the grants.

It prints them with each plan, also for the queries in a view, a function or `query_to_xml`. The
reporters' `log_min_messages` keeps those plans out of the server's log.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from django.db import connections
from psycopg.errors import Diagnostic

from apps.core.postgres import Connection
from apps.core.surfaces import Database
from apps.tables.catalog import Label
from apps.tables.names import respell
from apps.tables.sql_text import QueryReferences

#: Numbers of columns, by their table's oid.
Trace = dict[int, set[int]]

_WHOLE_ROW = 0
#: A plan's sets of columns begin with PostgreSQL's own, such as ctid.
_OFFSET = 7
_SELECTED = re.compile(r":relid\s+(\d+)\s(?:(?!:relid\s).)*?:selectedCols\s+\(b([\s\d]*)\)", re.S)
#: A function that sets one of these keeps its plans to itself.
_SILENCING = {"client_min_messages", "debug_print_plan"}
_SILENT_FUNCTIONS = """
    SELECT FROM pg_proc, pg_options_to_table(proconfig)
    WHERE proname = ANY (%s::name[]) AND option_name = ANY (%s)
"""
_COLUMNS = Path(__file__).with_suffix(".sql").read_text()
# An operator or a cast runs a function that the query does not name.
_CODE = """
    SELECT pg_get_viewdef(oid) FROM pg_class WHERE relkind = 'v' AND oid = ANY (%(oids)s::oid[])
    UNION
    SELECT concat_ws(' ', oid::regprocedure, prosrc, pg_get_function_sqlbody(oid),
                     pg_get_function_arguments(oid), proconfig)
    FROM pg_proc
    WHERE pronamespace IN (SELECT oid FROM pg_namespace WHERE nspowner = 'bulkhead_apps'::regrole)
      AND (proname = ANY (%(names)s::name[])
           OR oid IN (SELECT oprcode FROM pg_operator WHERE strpos(%(text)s, oprname) > 0)
           OR oid IN (SELECT castfunc FROM pg_cast))
    ORDER BY 1
"""


@dataclass(frozen=True)
class Sources:
    #: The columns that the query read, each with its label, by table.
    read: dict[str, dict[str, str]]
    #: `Column.identity` of each, and of the open columns under a materialized view that it read.
    columns: list[int]


@contextmanager
def tracing(connection: Connection) -> Iterator[Trace]:
    """Note the columns that the block's queries select. Call it in a transaction."""
    trace: Trace = defaultdict(set)

    def note(notice: Diagnostic) -> None:
        if notice.severity_nonlocalized == "LOG":
            for oid, numbers in _SELECTED.findall(notice.message_detail or ""):
                trace[int(oid)].update(int(number) - _OFFSET for number in numbers.split())

    connection.add_notice_handler(note)
    connection.execute(
        "SET LOCAL client_min_messages = log; SET LOCAL debug_pretty_print = off; "
        "SET LOCAL debug_print_plan = on"
    )
    yield trace
    connection.execute("SET LOCAL debug_print_plan = off")


def sources(touched: Collection[int], trace: Trace, reach: QueryReferences) -> Sources:
    """Of a table that the query has `touched` and that no plan shows, every open column counts."""
    with connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute(_COLUMNS, {"oids": list(touched)})
        rows = cursor.fetchall()
        cursor.execute(_SILENT_FUNCTIONS, [list(reach.names), list(_SILENCING)])
        is_partial = bool(cursor.rowcount or reach.names & _SILENCING)
    traced = {table for oid, _, table, *_ in rows if oid in trace}
    read: dict[str, dict[str, str]] = {}
    columns = set()
    for oid, number, table, name, label, identity, beneath in rows:
        named = read.setdefault(respell(table), {})
        is_unknown = is_partial or table not in traced
        is_open = not Label(label).is_above(Label.INTERNAL)
        if trace.get(oid, set()) & {number, _WHOLE_ROW} or (is_unknown and is_open):
            named[name] = label
            columns |= {identity, *beneath}
    return Sources(read, sorted(columns))


def definition(
    connection: Connection, touched: Collection[int], found: Sources, reach: QueryReferences
) -> str:
    """A hash of the columns, views and functions that a result was made from."""
    wanted = {"oids": list(touched), "names": list(reach.names), "text": reach.text}
    code = [text for (text,) in connection.execute(_CODE, wanted)]
    named = {table: list(columns) for table, columns in found.read.items()}
    return hashlib.sha256(json.dumps([named, found.columns, code]).encode()).hexdigest()
