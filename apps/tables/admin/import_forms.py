"""The options of `table import`, as forms. Refusals name options, so the labels do too."""

from typing import Any

from django import forms
from django.http import QueryDict

from apps.tables import catalog, sessions
from apps.tables.admin.fields import TableNameField
from apps.tables.importing import Order, Preview
from apps.tables.reading.options import ReadOptions, parse_types

AUTOMATIC = ("", "Automatic")


def _choice(label: str, *choices: tuple[str, str]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=[AUTOMATIC, *choices], required=False)


def _text(label: str, example: str) -> forms.CharField:
    return forms.CharField(
        label=label, required=False, widget=forms.TextInput({"placeholder": example})
    )


class TargetForm(forms.Form):
    table = TableNameField(help_text="APP.NAME. The app and the table are made if need be.")
    existing = forms.ChoiceField(
        label="If the table exists",
        required=False,
        choices=[
            ("", "Update it by the key"),
            ("append", "Add the rows (--append)"),
            ("replace", "Replace it (--replace)"),
        ],
    )
    key = forms.CharField(
        label="Key (--key)",
        required=False,
        help_text="The column that identifies a row, or several with commas between.",
    )

    def order(self, **more: Any) -> Order:
        typed = self.cleaned_data
        return Order(
            table=typed["table"],
            key=(typed["key"],) if typed["key"] else (),
            append=typed["existing"] == "append",
            replace=typed["existing"] == "replace",
            **more,
        )


class UploadForm(TargetForm):
    file = forms.FileField(
        max_length=255, help_text="CSV, TSV, XLSX, JSON or JSON Lines, up to 4 GB."
    )

    field_order = ["file"]

    def order(self, **more: Any) -> Order:
        """With no key given, it is the table's own, which the preview then shows."""
        order = super().order(**more)
        if order.key or order.append or order.replace:
            return order
        with sessions.reading() as connection:
            table = catalog.find(connection, order.table)
        return order.model_copy(update={"key": tuple(table.key) if table else ()})


class OptionsForm(TargetForm):
    add_columns = forms.BooleanField(label="Add new columns (--add-columns)", required=False)
    sheet = _text("Sheet (--sheet)", "Automatic")
    date_order = _choice(
        "Dates (--date-order)",
        ("dmy", "Day first: 31/12/2026"),
        ("mdy", "Month first: 12/31/2026"),
        ("ymd", "Year first: 26/12/31"),
    )
    decimal = _choice("Decimal mark (--decimal)", (".", "Point: 1,234.5"), (",", "Comma: 1.234,5"))
    header_line = forms.IntegerField(
        label="Header line (--header-line)", required=False, help_text="0 if there is no header."
    )
    delimiter = _text("Separator (--delimiter)", "Such as ; or tab")
    encoding = _text("Encoding (--encoding)", "Such as cp1250")
    timezone = _text("Time zone (--timezone)", "Such as Europe/Madrid")
    format = _choice(
        "Format (--format)", *((f, f) for f in ("csv", "tsv", "xlsx", "json", "jsonl"))
    )
    types = forms.CharField(
        label="Types (--type)",
        required=False,
        widget=forms.Textarea({"rows": 2, "placeholder": "zip=text"}),
        help_text="COLUMN=TYPE, one on a line.",
    )

    def __init__(self, data: QueryDict | None, order: Order, preview: Preview | None) -> None:
        initial = order.reading.model_dump() | {
            "table": order.table,
            "existing": "append" if order.append else "replace" if order.replace else "",
            "key": ", ".join(order.key),
            "add_columns": order.add_columns,
            "types": "\n".join(f"{name}={kind}" for name, kind in order.reading.types.items()),
        }
        super().__init__(data, initial=initial)
        if preview and preview.sheets:
            self.fields["sheet"] = _choice("Sheet (--sheet)", *((s, s) for s in preview.sheets))

    def target_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in ReadOptions.model_fields]

    def reading_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name in ReadOptions.model_fields]

    def order(self, **more: Any) -> Order:
        typed = self.cleaned_data
        given = {name: typed[name] for name in ReadOptions.model_fields if typed[name] != ""}
        given["types"] = parse_types(filter(str.strip, typed["types"].splitlines()))
        reading = ReadOptions.model_validate(given)
        return super().order(add_columns=typed["add_columns"], reading=reading, **more)
