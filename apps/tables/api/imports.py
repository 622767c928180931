from typing import TYPE_CHECKING, Any, BinaryIO, cast

from ninja import File, Form, Router, Status, UploadedFile
from pydantic import BaseModel, Field, create_model, model_validator

from apps.api import calls, changes
from apps.api.bodies import Output
from apps.api.calls import ApiRequest
from apps.api.changes import DryRun, Preview, Waiting
from apps.api.idempotency import idempotent
from apps.core.actors import StaffRole
from apps.core.errors import InvalidInput
from apps.core.inputs import FieldsOf, ModelInput
from apps.tables import importing, proposals
from apps.tables.catalog import Label
from apps.tables.importing import ImportOptions
from apps.tables.names import TableName

router = Router(tags=["Import"])

OPTIONS = FieldsOf(ImportOptions, without=["sheet"]).inputs()
_UNSCREENED = "An agent is not shown a file's rows before they are screened for personal data."


class Destination(BaseModel):
    table: str = Field("", description="APP.NAME. It is made if need be.")
    app: str = Field("", description="In place of `table`: a table for each sheet.")
    sheet: list[str] = Field([], description="With `app`, each as SHEET or SHEET=TABLE.")
    dry_run: DryRun = False

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A form sends the fields that were left empty too, but a `dry_run` must be meant."""
        blank = {name for name, value in given.items() if value in ("", [""])} - {"dry_run"}
        return {name: value for name, value in given.items() if name not in blank}


def _field(each: ModelInput) -> tuple[Any, Any]:
    """As the command takes it. `ImportOptions` checks the value."""
    words = [f"{each.info.title}.", each.info.description]
    words += [f"One of: {' '.join(each.choices)}"] * bool(each.choices)
    words += [f"Once for each, as {each.display.metavar}."] * (each.kind in (tuple, dict))
    # Swagger UI would fill in a number with 0, which for `header_line` has a meaning.
    kinds: dict[type, tuple[Any, Any]] = {bool: (bool, False), int: (str, ""), str: (str, "")}
    kind, default = kinds.get(each.kind, (list[str], []))
    return kind, Field(default, description=" ".join(filter(None, words)))


if TYPE_CHECKING:
    ImportForm = Destination
else:
    ImportForm = create_model(
        "ImportForm", __base__=Destination, **{each.name: _field(each) for each in OPTIONS}
    )

_LISTS = ["sheet", *(each.name for each in OPTIONS if each.kind in (tuple, dict))]
_ENCODING = {"encoding": {name: {"style": "form", "explode": True} for name in _LISTS}}


class ImportedColumn(Output):
    name: str
    header: str
    type: str
    label: Label | None


class ImportedTable(Output):
    table: str
    rows: int = Field(description="Of the file.")
    columns: list[ImportedColumn]
    change: int
    added: int
    changed: int
    missing: int = Field(description="With a key: the table's rows that the file lacks.")
    deleted: int
    notes: list[str]


class ImportedSheets(Output):
    tables: list[ImportedTable]
    change: int


@router.post(
    "/imports",
    summary="Import a file",
    openapi_extra={"requestBody": {"content": {"multipart/form-data": _ENCODING}}},
    **changes.answers(ImportedTable | ImportedSheets),
)
@idempotent
def import_file(
    request: ApiRequest, file: File[UploadedFile], form: Form[ImportForm]
) -> ImportedTable | ImportedSheets | Preview | Status[Waiting]:
    """A CSV, workbook, JSON or Parquet file. Its layout and types are worked out from it."""
    if len(request.FILES) > 1 or request.FILES.getlist("file")[1:]:
        raise InvalidInput("Send one file with each call.", field="file")
    if bool(form.table) == bool(form.app) or (form.table and form.sheet[1:]):
        raise InvalidInput("Give either `table`, or `app` for several sheets.", field="table")
    by, name, content = request.actor, file.name or "", cast(BinaryIO, file.file)
    by.require(StaffRole.MEMBER, "import a file")  # Before its sheets are read.
    calls.take_turn(request, by.name, "imports", each=1, in_all=2)
    given = form.model_dump(include={each.name for each in OPTIONS}, exclude_unset=True)
    if form.table:
        given["sheet"] = next(iter(form.sheet), None)
        imports = [ImportOptions.into(TableName.parse(form.table), given)]
    else:
        imports = importing.options_for_sheets(content, name, form.app, form.sheet, given)

    def load() -> ImportedTable | ImportedSheets:
        content.seek(0)
        done = importing.import_tables(name, imports, file=content, by=by)
        tables = list(map(ImportedTable.model_validate, done))
        return tables[0] if form.table else ImportedSheets(tables=tables, change=done[0].change)

    def as_proposal() -> proposals.ProposedImport:
        content.seek(0)
        return proposals.ProposedImport.of(content, name, imports, is_open=False)

    withheld = _UNSCREENED if by.is_agent else ""
    return changes.attempt(request, load, as_proposal, dry_run=form.dry_run, withheld=withheld)
