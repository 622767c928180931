"""What becomes of each column of a file: its name, the type that is called for, or nothing."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from apps.core import hints
from apps.tables.reading.dataset import UnreadableFile
from apps.tables.reading.messages import listed, quoted
from apps.tables.reading.options import ColumnType, ReadContext, ReadOptions

NAME_BYTES = 63
SYSTEM_COLUMNS = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}
SYMBOLS = {"%": "percent", "#": "number", "$": "dollar", "€": "euro", "£": "pound", "+": "plus"}
SPELLED = str.maketrans({symbol: f" {word} " for symbol, word in SYMBOLS.items()})
CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})")


def name_columns(headers: Sequence[str], existing: Collection[str] = ()) -> list[str]:
    """A header that is exactly the name of an existing column is left as it is."""
    uses = Counter(map(snake_case, set(headers)))
    wanted = [
        header if header in existing else _name(header, position, uses)
        for position, header in enumerate(headers, start=1)
    ]
    names: dict[str, None] = {}
    reserved = set(wanted)
    for name in wanted:
        unique, count = name, 1
        while unique in names or (count > 1 and unique in reserved):
            count += 1
            unique = _shorten(f"{name}_{count}")
        names[unique] = None
    return list(names)


def snake_case(header: str) -> str:
    text = CAMEL_HUMP.sub(" ", unicodedata.normalize("NFKC", header)).lower()
    text = re.sub("['\u2019\u0307]", "", text)
    return "_".join(
        "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text).split()
    )


def _name(header: str, position: int, uses: Counter[str]) -> str:
    name = snake_case(header)
    if not name or uses[name] > 1:
        # "Margin" and "Margin %" then keep their names in whichever order they come.
        name = snake_case(header.translate(SPELLED)) or f"column_{position}"
    if name[0].isdigit() or name in SYSTEM_COLUMNS:
        name = f"c_{name}"
    return _shorten(name)


def _shorten(name: str) -> str:
    encoded = name.encode()
    if len(encoded) <= NAME_BYTES:
        return name
    start = encoded[: NAME_BYTES - 9].decode(errors="ignore").rstrip("_")
    return f"{start}_{hashlib.sha256(encoded).hexdigest()[:8]}"


@dataclass(frozen=True)
class ColumnPlan:
    position: int
    header: str
    #: The name that the header gives it.
    default: str
    name: str
    is_skipped: bool
    #: The type that the user named, and the one that the table has.
    asked: str | None = None
    stored: str | None = None

    @property
    def target(self) -> ColumnType | None:
        """The table's type wins over the user's, so that nothing is rounded on its way in."""
        spelling = self.stored or self.asked
        return ColumnType.parse(spelling, insisted=bool(self.asked)) if spelling else None


def plan_columns(headers: Sequence[str], context: ReadContext) -> list[ColumnPlan]:
    defaults = name_columns(headers, context.existing)
    positions = {header: n for n, header in enumerate(headers)}
    positions |= {name: n for n, name in enumerate(defaults)}

    before, absent = context.remembered, absent_columns(headers, context)

    def locate(columns: Collection[str], option: str = "") -> dict[int, str]:
        """By position. One that the file lacks is passed over, unless an `option` insists on it."""
        for column in columns if option else ():
            if column not in positions and column not in absent:
                named = f"{hints.option(option)} names {quoted(column)}"
                message = f"{named}, but the file's columns are {listed(defaults)}."
                raise UnreadableFile(message, field=option)
        return {positions[column]: column for column in columns if column in positions}

    renamed = {n: context.rename[old] for n, old in locate(context.rename, "rename").items()}
    chosen = {n: before.rename[old] for n, old in locate(before.rename).items()} | renamed
    names = [
        name_columns([chosen[n]], context.existing)[0] if n in chosen else default
        for n, default in enumerate(defaults)
    ]
    skipped, skipped_before = set(locate(context.skip, "skip")), set(locate(before.skip))
    positions = {name: n for n, name in enumerate(names)} | positions
    asked = {n: context.types[column] for n, column in locate(context.types, "types").items()}
    # To name or type a column that was skipped last time is to want it.
    skipped |= skipped_before - renamed.keys() - asked.keys()
    fields = [
        ColumnPlan(n, header, default, name, n in skipped, asked.get(n), context.existing.get(name))
        for n, (header, default, name) in enumerate(zip(headers, defaults, names, strict=True))
    ]
    _require_distinct_names(fields)
    return [_as_last_time(field, before) for field in fields]


def absent_columns(headers: Sequence[str], context: ReadContext) -> set[str]:
    """Those that the options name and the file may lack. `Email` for `email` is a slip instead."""
    if not context.columns_are_optional:
        return set()
    present = set(map(snake_case, [*headers, *name_columns(headers)]))
    renamed = context.rename.items()
    present |= {snake_case(new) for old, new in renamed if snake_case(old) in present}
    named = {*context.skip, *context.rename, *context.types}
    return {name for name in named if snake_case(name) not in present}


def choices_made(fields: Sequence[ColumnPlan], before: ReadOptions) -> dict[str, object]:
    """The options that would give these fields again. Those for other columns stay."""
    present = {field.default for field in fields}

    def absent(choices: dict[str, str]) -> dict[str, str]:
        return {column: choice for column, choice in choices.items() if column not in present}

    renamed = {field.default: field.name for field in fields if field.name != field.default}
    return {
        "types": absent(before.types) | {f.default: f.asked for f in fields if f.asked},
        "rename": absent(before.rename) | renamed,
        "skip": sorted({*before.skip} - present | {f.default for f in fields if f.is_skipped}),
    }


def _as_last_time(field: ColumnPlan, before: ReadOptions) -> ColumnPlan:
    """A type that was asked for holds until the table's column is given another."""
    kind = before.types.get(field.default)
    if field.asked or not kind:
        return field
    is_outdated = (
        field.stored and ColumnType.parse(field.stored).base != ColumnType.parse(kind).base
    )
    return field if is_outdated else replace(field, asked=kind)


def _require_distinct_names(fields: Sequence[ColumnPlan]) -> None:
    kept = [field for field in fields if not field.is_skipped]
    for name, uses in Counter(field.name for field in kept).items():
        if uses > 1:
            rivals = listed(field.default for field in kept if field.name == name)
            raise UnreadableFile(f"The columns {rivals} would all be {name}. Rename or skip one.")
