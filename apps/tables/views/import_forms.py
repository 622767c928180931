"""An import's options as controls, with a row of them for each column of the file."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

from django import forms
from django.http import QueryDict

from apps.console.model_fields import ModelHints, fields_of, filled_in
from apps.core import hints, inputs
from apps.core.errors import Refusal
from apps.core.inputs import Given
from apps.tables.forms import TableNameField
from apps.tables.importing import ImportMode, ImportOptions
from apps.tables.importing.options import table_names
from apps.tables.importing.preview import ImportPreview, TablePreview
from apps.tables.names import TableName
from apps.tables.reading import ReadOptions
from apps.tables.reading.columns import name_columns
from apps.tables.reading.dataset import FileColumn
from apps.tables.reading.options import ColumnType

#: Where a column of the file goes, if not to one of the table's. No column has such a name.
NEW, SKIP = " new", " skip"
#: With other values for these, the file has other columns.
_LAYOUT = ("sheet", "header_line", "delimiter", "encoding", "format")
_READING = ("date_order", "decimal", "timezone", "totals", "last_line", *_LAYOUT)
_BLANKS = {"\t": "tab", " ": "space"}
_SWITCHES = ("add_columns", "widen", "delete_missing", "forget")
TYPES = {
    "text": "Text",
    "bigint": "Whole number",
    "numeric": "Decimal number",
    "boolean": "Yes or no",
    "date": "Date",
    "timestamp": "Date and time",
    "timestamptz": "Date and time, with zone",
    "time": "Time of day",
    "interval": "Duration",
}


def type_label(type: str) -> str:
    target = ColumnType.parse(type)
    return type if target.size else TYPES.get(target.base, type)


class ImportHints(ModelHints):
    """Each column has controls of its own for some options, and its type is chosen from a list."""

    def __init__(self) -> None:
        super().__init__(ImportOptions, types="Type", rename="Goes to", skip="Skip")

    def option(self, name: str, value: object = None) -> str:
        if value and name == "types":
            value = type_label(str(value).rpartition("=")[2])
        return super().option(name, value)

    def choice(self, name: str, value: str) -> str:
        return f"“{type_label(value)}”"


class TargetForm(forms.Form):
    table = TableNameField(help_text="APP.NAME. The app and the table are made if need be.")
    existing = forms.ChoiceField(
        label="If the table exists",
        required=False,
        choices={"": "Update it by its key"}
        | {way: str(ImportOptions.model_fields[way].title) for way in ("append", "replace")},
    )

    def options(self) -> ImportOptions:
        return ImportOptions.into(self.cleaned_data["table"], self._given())

    def _given(self) -> Given:
        return {way: self.cleaned_data["existing"] == way for way in ("append", "replace")}


class NewImportForm(TargetForm):
    file = forms.FileField(
        max_length=255,
        help_text="CSV, a workbook, JSON or Parquet, also as gzip or zip, up to 4 GB. You choose "
        "its sheets, columns and key next.",
    )

    field_order = ["file"]


@dataclass(frozen=True)
class ColumnChoice:
    """A column of the file, with what would become of it if no control were touched."""

    header: str
    default: str
    name: str
    is_skipped: bool


class TableForm(TargetForm):
    """One table's options, with a row of controls for each column that its preview found."""

    table = TableNameField()
    wanted = forms.BooleanField(required=False)

    def __init__(
        self,
        data: QueryDict | None,
        options: ImportOptions,
        seen: TablePreview | None = None,
        *,
        prefix: str | None = None,
        is_wanted: bool = True,
    ) -> None:
        """With a `prefix` it is one of several sheets, which may be left out."""
        initial = inputs.values_of(options) | {"table": str(options.table)}
        initial["delimiter"] = _BLANKS.get(initial["delimiter"], initial["delimiter"])
        initial["existing"] = "append" if options.append else "replace" if options.replace else ""
        super().__init__(
            data and data.copy(), initial=initial | {"wanted": is_wanted}, prefix=prefix
        )
        self.before, self.seen, self.is_wanted = options, seen, is_wanted
        offered = fields_of(ImportOptions)
        self.fields |= {name: offered[name] for name in (*_SWITCHES, *_READING)}
        self.fields["sheet"] = forms.CharField(
            label=offered["sheet"].label, required=False, strip=False
        )
        self.fields["sheet" if prefix else "wanted"].disabled = True
        self.fields["table"].widget.attrs["aria-label"] = (
            f"Table for {options.reading.sheet}" if prefix else "Table"
        )
        if not is_wanted:
            for name in self.fields.keys() - {"wanted", "table"}:
                self.fields[name].disabled = True
        columns = self._columns(options.reading)
        taken = {column.name for column in columns if not column.is_skipped}
        for place, column in enumerate(columns):
            self._add_controls(place, column, taken)

    def has_changed(self) -> bool:
        return super().has_changed() and (self.is_wanted or "wanted" in self.changed_data)

    # For the template.

    @cached_property
    def asked_for(self) -> set[str]:
        """The fields that would settle the refusal, which are shown beside it."""
        return set(self.seen.remedies) & {*_SWITCHES, *_READING} if self.seen else set()

    def has_choices(self) -> bool:
        given = self.before.reading
        return bool(self.before.key or given.rename or given.skip or given.types)

    def remedies(self) -> list[forms.BoundField]:
        return [f for f in self if f.name in self.asked_for and not f.field.disabled]

    def switches(self) -> list[forms.BoundField]:
        """Those that can make a difference, or are on."""
        mode = self.seen.mode if self.seen else ImportMode.MERGE
        useful = [] if mode.makes_table else ["add_columns", "widen"]
        useful += ["delete_missing"] * (mode is ImportMode.MERGE)
        names = [name for name in _SWITCHES[:3] if name in useful or self[name].value()]
        return [self[name] for name in names if name not in self.asked_for]

    def reading_fields(self) -> list[forms.BoundField]:
        names = [*_READING, *["forget"] * bool(self.before.forget or self._remembered)]
        return [self[n] for n in names if n not in self.asked_for and not self.fields[n].disabled]

    def column_rows(self) -> Iterator[dict[str, Any]]:
        examples = self.seen.examples if self.seen else {}
        for place, column in enumerate(self._columns(self.before.reading)):
            row = {part: self[f"{part}_{place}"] for part in ("to", "name", "type", "key")}
            read = None if column.is_skipped else self._read.get(column.name)
            yield row | {
                "column": column,
                "read": read,
                "widens": read and read.widens and type_label(read.widens),
                "examples": read and examples.get(column.name),
            }

    # From the controls to the options.

    def _given(self) -> Given:
        given, way = filled_in(self), self.cleaned_data["existing"]
        if set(_LAYOUT).isdisjoint(self.changed_data):
            given |= self._column_choices()
        given["widen"] |= any(self._asks_to_widen(place) for place in range(self._width))
        given["delete_missing"] &= not way
        return given | super()._given() | ({"key": ()} if way == "append" else {})

    def _column_choices(self) -> Given:
        """Only where they differ from what the table remembers, which another table would not."""
        typed, before = self.cleaned_data, self.before
        rename, skip, types, key = {}, [], {}, []
        for place, usual in enumerate(columns := self._columns(ReadOptions())):
            to, kind = typed[f"to_{place}"], typed[f"type_{place}"]
            if to == SKIP:
                skip += [usual.default] * (not usual.is_skipped)
                continue
            name = self._spell(typed[f"name_{place}"] or usual.default) if to == NEW else to
            if name != usual.name or usual.is_skipped:
                rename[usual.default] = name
            if kind and kind in self._types_for(name):
                types[usual.default] = kind
            key += [name] * typed[f"key_{place}"]
        if not columns:
            return before.reading.model_dump(include={"rename", "skip", "types"}) | {
                "key": before.key
            }
        is_usual = set(key) == set(self._usual_key) and "table" not in self.changed_data
        return {"rename": rename, "skip": skip, "types": types, "key": () if is_usual else key}

    def _asks_to_widen(self, place: int) -> bool:
        stored = self._existing.get(self.cleaned_data[f"to_{place}"])
        return bool(
            stored and self.cleaned_data[f"type_{place}"] in ColumnType.parse(stored).wider()
        )

    # From the options to the controls.

    @property
    def _width(self) -> int:
        return len(self.seen.headers) if self.seen else 0

    @cached_property
    def _existing(self) -> dict[str, str]:
        return (self.seen and self.seen.existing) or {}

    @cached_property
    def _read(self) -> dict[str, FileColumn]:
        return {column.name: column for column in self.seen.columns} if self.seen else {}

    @property
    def _remembered(self) -> ReadOptions | None:
        return self.seen.remembered.reading if self.seen and not self.before.forget else None

    @property
    def _usual_key(self) -> tuple[str, ...]:
        return self.seen.remembered.key if self.seen else ()

    def _spell(self, name: str) -> str:
        return name_columns([name], self._existing)[0]

    def _columns(self, given: ReadOptions) -> list[ColumnChoice]:
        usual = self._remembered or ReadOptions()
        names = usual.rename | given.rename
        skipped = {*usual.skip} - given.rename.keys() | {*given.skip}
        return [
            ColumnChoice(
                header, name, self._spell(names[name]) if name in names else name, name in skipped
            )
            for header, name in (self.seen.headers if self.seen else ())
        ]

    def _types_for(self, name: str) -> list[str]:
        """One of the table's columns can only become wider."""
        if name not in self._existing:
            return list(TYPES)
        stored = ColumnType.parse(self._existing[name])
        return [stored.base] * (stored.base in TYPES and not stored.size) + stored.wider()

    def _add_controls(self, place: int, column: ColumnChoice, taken: set[str]) -> None:
        name, title = column.name, column.header or column.default
        free = [(each, each) for each in self._existing if each == name or each not in taken]
        ways = [*free, (NEW, "A new column"), (SKIP, "Skip")]
        read, kind = self._read.get(name), self.before.reading.types.get(column.default, "")
        found = read.type if read and not kind else self._existing.get(name)
        automatic = f"{type_label(found)} (auto)" if found else "Automatic"
        types = {"": automatic} | {t: type_label(t) for t in [*self._types_for(name), kind] if t}
        is_key = name in (self.before.key or self._usual_key) and not column.is_skipped
        to = SKIP if column.is_skipped else name if name in self._existing else NEW
        controls: dict[str, forms.Field] = {
            "to": forms.ChoiceField(label="Goes to", choices=ways, initial=to),
            "name": forms.CharField(label="Name", required=False, max_length=200, initial=name),
            "type": forms.ChoiceField(label="Type", required=False, choices=types, initial=kind),
            "key": forms.BooleanField(label="Key", required=False, initial=is_key),
        }
        for part, field in controls.items():
            field.widget.attrs |= {"aria-label": f"{field.label}: {title}", "data-part": part}
            self.fields[f"{part}_{place}"] = field
            # The page leaves out those that were not touched, since Django takes only so many.
            if isinstance(self.data, QueryDict) and self.is_bound and part != "key":
                self.data.setdefault(self.add_prefix(f"{part}_{place}"), field.initial)


class ImportForm:
    """A `TableForm` for the file or, where it has several sheets, one for each."""

    def __init__(
        self, data: QueryDict | None, imports: list[ImportOptions], seen: ImportPreview | None
    ) -> None:
        tables = seen.tables if seen else []
        pairs = list(zip_longest(seen.imports if seen and tables else imports, tables))
        chosen = {options.reading.sheet: (options, table) for options, table in pairs}
        sheets = list(dict.fromkeys(filter(None, [*(seen.sheets if seen else ()), *chosen])))
        self.error = ""
        self.has_sheets = len(sheets) > 1
        if not self.has_sheets:
            self.forms = [TableForm(data, *pairs[0])]
            return
        first, self.forms = imports[0], []
        for place, (sheet, name) in enumerate(table_names(sheets).items()):
            unchosen = ImportOptions(
                table=TableName(first.table.app, name),
                append=first.append,
                replace=first.replace,
                reading=ReadOptions(sheet=sheet),
            )
            options, table = chosen.get(sheet, (unchosen, None))
            form = TableForm(data, options, table, prefix=f"s{place}", is_wanted=sheet in chosen)
            self.forms.append(form)

    def has_changed(self) -> bool:
        return any(form.has_changed() for form in self.forms)

    def imports(self) -> list[ImportOptions] | None:
        """None if something is wrong, which the forms then show."""
        wanted = [form for form in self.forms if form["wanted"].value()]
        self.error = "" if wanted else "Tick at least one sheet."
        imports = []
        for form in filter(TableForm.is_valid, wanted):
            try:
                with hints.using(ImportHints()):
                    imports.append(form.options())
            except Refusal as refusal:
                form.add_error(None, str(refusal))
        return imports if wanted and len(imports) == len(wanted) else None
