"""An import's messages in the Console's terms. They name flags, and the page has controls."""

import re

#: By flag, the form's field and its label.
CONTROLS = {
    "add-columns": ("add_columns", "Add the columns that the table lacks"),
    "widen": ("widen", "Widen columns that are too narrow"),
    "delete-missing": ("delete_missing", "Delete the rows that the file lacks"),
    "forget": ("forget", "Ignore how the last file was read"),
    "append": ("existing", "Add the rows"),
    "replace": ("existing", "Replace it"),
    "sheet": ("sheet", "Sheet"),
    "date-order": ("date_order", "Order of dates"),
    "decimal": ("decimal", "Decimal mark"),
    "header-line": ("header_line", "Header line"),
    "last-line": ("last_line", "Last line"),
    "totals": ("totals", "Rows of totals"),
    "delimiter": ("delimiter", "Separator"),
    "encoding": ("encoding", "Encoding"),
    "timezone": ("timezone", "Time zone"),
    "format": ("format", "Format"),
    "key": ("columns", "Key"),
    "type": ("columns", "Type"),
    "rename": ("columns", "Goes to"),
    "skip": ("columns", "Skip"),
}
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

_TICKED = ("add-columns", "widen", "delete-missing", "forget")
_FLAG = rf"--({'|'.join(CONTROLS)})(?![\w-])"
_ASIDE = re.compile(rf" \({_FLAG}[^()]{{0,12}}\)")
_TYPED = re.compile(r"--type [^\s=]+=(\w+)(?:, or =(\w+),)?")
_NAMED = re.compile(rf"(?:([Pp])ass )?{_FLAG}(?: COLUMN| (\d+|keep|skip)\b)?")
_SENTENCE = re.compile(r"(^|\. )the type “")
# A cell is quoted, and stays as it is.
_SQL_TYPE = re.compile(r'"[^"]*"|\b(bigint|numeric|boolean|timestamptz)\b')


def worded(message: str) -> str:
    message = _TYPED.sub(_type, _ASIDE.sub("", message))
    message = _SQL_TYPE.sub(lambda found: f"“{TYPES[found[1]]}”" if found[1] else found[0], message)
    return _NAMED.sub(_control, _SENTENCE.sub(r"\1The type “", message))


def fields_named(message: str) -> set[str]:
    return {CONTROLS[flag][0] for flag in re.findall(_FLAG, message)}


def _type(found: re.Match[str]) -> str:
    return "the type " + " or ".join(f"“{TYPES.get(t, t)}”" for t in found.groups() if t)


def _control(found: re.Match[str]) -> str:
    initial, flag, number = found.groups()
    verb = "tick " if flag in _TICKED else "set "
    verb = {"P": verb.capitalize(), "p": verb}.get(initial, "")
    value = f" {'to ' * bool(verb)}{number}" if number else ""
    return f"{verb}“{CONTROLS[flag][1]}”{value}"
