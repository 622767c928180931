"""The statements that make, rename, adjust and drop one object of a schema."""

import re
from collections.abc import Iterator

from psycopg import sql

from apps.tables import sql_text
from apps.tables.objects import ObjectState

_KEYWORDS = {"function": "ROUTINE"}
_FIRING = {"O": "ENABLE", "D": "DISABLE", "A": "ENABLE ALWAYS", "R": "ENABLE REPLICA"}
# How PostgreSQL spells `varchar IN (…)`. Read back as it stands, it would be spelled another way.
_STRING = r"'(?:[^']|'')*'::character varying"
_VARCHAR_LIST = re.compile(
    rf"(?P<test>= ANY|<> ALL) \(\(ARRAY\[(?P<items>{_STRING}(?:, {_STRING})+)\]\)::text\[\]\)"
    r"""|'(?:[^']|'')*'|"[^"]*\""""
)
_CAST_COLUMN = re.compile(r'\(((?:(?:\w+|"[^"]*")\.)?(?:\w+|"[^"]*"))\)::text $')


def name_of(name: str) -> str:
    return sql.Identifier(name).as_string()


def full_name(state: ObjectState, schema: ObjectState) -> str:
    return f"{schema.spelled}.{name_of(state.name)}"


def column_type(column: ObjectState) -> str:
    return f"{column.type} COLLATE {column.collation}" if column.collation else column.type


def column_definition(column: ObjectState) -> str:
    return f"{name_of(column.name)} {column_type(column)} {_as_written(column.generated or '')}"


def with_rules(column: ObjectState, parts: list[ObjectState]) -> str:
    """A new table's column with its default and NOT NULL, which are slow to add one by one."""
    rules = [f"DEFAULT {each.definition}" for each in parts if each.kind == "default"]
    if named := [each for each in parts if each.variety == "n"]:
        rules += [f"CONSTRAINT {name_of(each.name)} NOT NULL" for each in named if each.is_valid]
    elif column.not_null:
        rules.append("NOT NULL")
    return " ".join([column_definition(column), *rules])


def create(state: ObjectState, parent: ObjectState | None) -> str:
    """The statement that makes any object but a table, a column or an identity's sequence."""
    name, definition = name_of(state.name), _as_written(state.definition or "")
    if parent is None:
        return f"CREATE SCHEMA {name}"
    if state.kind == "default":
        return f"{_alter_column(parent)} SET DEFAULT {definition}"
    if state.kind == "constraint":
        return f"{_alter(parent)} ADD CONSTRAINT {name} {definition}"
    if state.kind == "index":
        # A partitioned table's index then adopts those of its partitions.
        return definition.replace(f" ON ONLY {parent.spelled} ", f" ON {parent.spelled} ", 1)
    if state.kind == "function":
        return state.definition or ""
    if state.labels is not None:
        definition = f"ENUM ({', '.join(map(sql.quote, state.labels))})"
    whole = {
        "type": f"{'DOMAIN' if state.variety == 'd' else 'TYPE'} {full_name(state, parent)} AS",
        "sequence": f"SEQUENCE {full_name(state, parent)} {state.parameters}",
        "view": f"VIEW {full_name(state, parent)} AS",
        "materialized view": f"MATERIALIZED VIEW {full_name(state, parent)} AS",
    }
    ending = " WITH NO DATA" if state.kind == "materialized view" else ""
    return f"CREATE {whole[state.kind]} {definition}{ending}" if state.kind in whole else definition


def add_identity(sequence: ObjectState, schema: ObjectState, column: ObjectState) -> str:
    return (
        f"{_alter_column(column, only=False)} SET NOT NULL; "
        f"{_alter_column(column, only=False)} ADD GENERATED {sequence.identity} AS IDENTITY "
        f"(SEQUENCE NAME {full_name(sequence, schema)}); "
        f"ALTER SEQUENCE {full_name(sequence, schema)} {sequence.parameters} RESTART"
    )


def drop(state: ObjectState, parent: ObjectState | None, owner: ObjectState | None) -> str:
    """`owner` is the column that a sequence belongs to."""
    match state.kind:
        case "schema":
            return f"DROP SCHEMA {state.spelled}"
        case "sequence" if state.identity and owner:
            return f"{_alter_column(owner, only=False)} DROP IDENTITY"
        case "default" if parent:
            return f"{_alter_column(parent)} DROP DEFAULT"
        case "column" | "constraint" if parent:
            return f"{_alter(parent)} DROP {state.kind} {name_of(state.name)} CASCADE"
    return f"DROP {_keyword(state)} {state.spelled} CASCADE"


def rename(now: ObjectState, wanted: ObjectState, parent: ObjectState | None) -> str:
    old, new = name_of(now.name), name_of(wanted.name)
    if parent and now.kind in ("column", "constraint"):
        return f"{_alter(parent)} RENAME {now.kind} {old} TO {new}"
    return f"ALTER {_keyword(now)} {now.spelled} RENAME TO {new}"


def move(now: ObjectState, schema: ObjectState) -> str:
    return f"ALTER {_keyword(now)} {now.spelled} SET SCHEMA {schema.spelled}"


def rename_labels(now: ObjectState, wanted: ObjectState) -> Iterator[str]:
    for old, new in zip(now.labels or (), wanted.labels or (), strict=True):
        if old != new:
            yield f"ALTER TYPE {now.spelled} RENAME VALUE {sql.quote(old)} TO {sql.quote(new)}"


def adjust(
    now: ObjectState, wanted: ObjectState, parent: ObjectState | None, owner: ObjectState | None
) -> list[str]:
    """Set what can be set without making the object again."""
    name, is_column = name_of(now.name), now.kind == "column"
    alter = _alter_column(now) if is_column else f"ALTER {_keyword(now)} {now.spelled}"
    if now.kind == "constraint" and parent:
        alter = f"ALTER INDEX {parent.spelled.removesuffix(_last(parent))}{name}"
    throughout = _alter_column(now, only=False) if is_column else _alter(now)
    table, index = parent.spelled if parent else "", wanted.clustered_on
    statistics = -1 if wanted.statistics is None else wanted.statistics
    by_key = {
        "not_null": f"{throughout} {'SET' if wanted.not_null else 'DROP'} NOT NULL",
        "default": f"{throughout} SET DEFAULT {wanted.default or 'NULL'}",
        "generated": not (wanted.generated or now.is_inherited) and f"{throughout} DROP EXPRESSION",
        "storage": f"{alter} SET STORAGE {wanted.storage or now.usual_storage}",
        "compression": f"{alter} SET COMPRESSION {wanted.compression or 'default'}",
        "statistics": f"{alter} SET STATISTICS {statistics}",
        "definition": wanted.is_valid > now.is_valid
        and f"ALTER TABLE {table} VALIDATE CONSTRAINT {name}",
        "options": "; ".join(_options(alter, now, wanted)),
        "replica_identity": f"{alter} REPLICA IDENTITY {wanted.replica_identity or 'DEFAULT'}",
        "clustered_on": f"{alter} CLUSTER ON {index}" if index else f"{alter} SET WITHOUT CLUSTER",
        "firing": f"ALTER TABLE ONLY {table} {_FIRING[wanted.firing]} {now.kind} {name}",
        "parameters": f"{alter} {wanted.parameters}",
        "is_unlogged": f"{alter} SET {'UNLOGGED' if wanted.is_unlogged else 'LOGGED'}",
        "owned_by": f"{alter} OWNED BY {owner.spelled if owner else 'NONE'}",
        "identity": owner and f"{_alter_column(owner, only=False)} SET GENERATED {wanted.identity}",
        "extras": "; ".join(
            f"{key} {wanted.extras.get(key, 'NULL' if key.startswith('COMMENT') else -1)}"
            for key in now.extras | wanted.extras
        ),
        "comment": _comment(now, parent, wanted.comment),
    }
    differing = now.differences(wanted)
    return [str(statement) for key, statement in by_key.items() if key in differing and statement]


def _comment(state: ObjectState, parent: ObjectState | None, text: str | None) -> str:
    target = f"{_keyword(state)} {state.spelled}"
    if parent and (state.kind, parent.kind) == ("constraint", "type"):
        target = f"CONSTRAINT {name_of(state.name)} ON DOMAIN {parent.spelled}"
    return f"COMMENT ON {target} IS {sql.quote(text)}"


def with_new_names(definition: str, names: dict[str, str]) -> str:
    """The definition with tables under the names that they have now. `names` maps old to new."""
    if not (renamed := {old: new for old, new in names.items() if old != new}):
        return definition
    tokens = sql_text.tokens(definition)
    texts = ["", *(token.text for token in tokens), "", "", ""]
    changes: dict[sql_text.SqlToken, str] = {}
    qualifiers = {}
    for at, token in enumerate(tokens, 1):
        if texts[at - 1] != "." and (new := renamed.get("".join(texts[at : at + 3]))):
            schema, _, name = (part.text for part in sql_text.tokens(new))
            changes |= {token: schema, tokens[at + 1]: name}
            # PostgreSQL spells keywords in capitals, so any other word here is an alias.
            if not (texts[at + 3][:1].islower() or texts[at + 3].startswith('"')):
                qualifiers[texts[at + 2]] = name
    for at, token in enumerate(tokens, 1):
        is_qualifier = texts[at + 1] == "." != texts[at - 1] and token.text in qualifiers
        if is_qualifier and "".join(texts[at : at + 3]) not in names:
            changes[token] = qualifiers[token.text]
    return sql_text.replaced(definition, changes)


def _options(alter: str, now: ObjectState, wanted: ObjectState) -> Iterator[str]:
    old, new = (dict(option.split("=", 1) for option in each.options) for each in (now, wanted))
    if unset := old.keys() - new.keys():
        yield f"{alter} RESET ({', '.join(unset)})"
    if new:
        yield f"{alter} SET ({', '.join(f'{key} = {sql.quote(new[key])}' for key in new)})"


def _keyword(state: ObjectState) -> str:
    return _KEYWORDS.get(state.kind, state.noun.upper())


def _alter(table_or_domain: ObjectState) -> str:
    keyword = "DOMAIN" if table_or_domain.kind == "type" else "TABLE"
    return f"ALTER {keyword} {table_or_domain.spelled}"


def _alter_column(column: ObjectState, *, only: bool = True) -> str:
    table = column.spelled.removesuffix(f".{_last(column)}")
    return f"ALTER TABLE {'ONLY ' * only}{table} ALTER COLUMN {name_of(column.name)}"


def _last(state: ObjectState) -> str:
    """Its own name as it stands at the end of its full name, in quotes or not."""
    return name_of(state.name) if state.spelled.endswith('"') else state.name


def _as_written(definition: str) -> str:
    written, end = "", 0
    for found in _VARCHAR_LIST.finditer(definition):
        head = definition[end : found.start()]
        if found["test"] and (column := _CAST_COLUMN.search(head)):
            test = "IN" if found["test"] == "= ANY" else "NOT IN"
            written += f"{head[: column.start()]}{column[1]} {test} ({found['items']})"
            end = found.end()
    return written + definition[end:]
