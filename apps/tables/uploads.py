"""Files that staff import in the Console: kept in its own folder, previewed, loaded, deleted."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.core.progress import Progress
from apps.tables.importing import ImportedTable, ImportOptions, import_tables
from apps.tables.importing.preview import ImportPreview, expecting, preview_import
from apps.tables.models import Upload

KEPT_FOR = timedelta(days=1)


@action("import a file", role=StaffRole.MEMBER, agent=False, limited=True)
def upload_file(name: str, options: ImportOptions, *, chunks: Iterable[bytes], by: Actor) -> Upload:
    by.require_app(options.table.app)
    # The row comes first, so that a file that arrives only in part is cleared away too.
    upload = Upload.objects.create(name=name, by=by.name, orders=[options.model_dump(mode="json")])
    upload.path.parent.mkdir(exist_ok=True)
    with upload.path.open("xb") as file:
        file.writelines(chunks)
    return upload


@action("import a file", role=StaffRole.MEMBER, agent=False, limited=True)
def preview_upload(
    upload_id: UUID, offsets: dict[str, int], *, by: Actor, progress: Progress
) -> Upload:
    """Try the import, and keep what it would do or why it would be refused."""
    upload = find(upload_id, by=by)
    with upload.path.open("rb") as file:
        seen = preview_import(
            file, upload.name, options_of(upload), by=by, progress=progress, offsets=offsets
        )
    upload.preview = seen.model_dump(mode="json")
    upload.save(update_fields=["preview"])
    return upload


@action("import a file", role=StaffRole.MEMBER, agent=False, limited=True)
def import_upload(upload_id: UUID, *, by: Actor, progress: Progress) -> list[ImportedTable]:
    """Do what the preview shows, or nothing."""
    upload = find(upload_id, by=by)
    shown = preview_of(upload)
    if not (shown and shown.digest):
        raise Refusal("Nothing was loaded, because it has yet to be previewed.")
    # A preview serves once, even if this process dies just after the commit.
    set_options(upload, shown.imports)
    try:
        with upload.path.open("rb") as file, expecting(shown):
            done = import_tables(upload.name, shown.imports, file=file, by=by, progress=progress)
    except Refusal as refusal:
        preview_upload(upload_id, {}, by=by, progress=progress)
        raise Refusal(f"{refusal} Go back for a new preview.", code=refusal.code) from refusal
    discard(upload)
    return done


def find(upload_id: UUID, *, by: Actor, lock: bool = False) -> Upload:
    own = Upload.objects.filter(pk=upload_id, by=by.name)
    if upload := (own.select_for_update() if lock else own).first():
        return upload
    raise NotFound("That file has been imported already, or was cleared away. Upload it again.")


def options_of(upload: Upload) -> list[ImportOptions]:
    return [ImportOptions.model_validate(each) for each in upload.orders]


def preview_of(upload: Upload) -> ImportPreview | None:
    return ImportPreview.model_validate(upload.preview) if upload.preview else None


def set_options(upload: Upload, imports: Sequence[ImportOptions]) -> None:
    upload.orders, upload.preview = [each.model_dump(mode="json") for each in imports], None
    upload.save(update_fields=["orders", "preview"])


def discard(upload: Upload) -> None:
    upload.path.unlink(missing_ok=True)
    upload.delete()


def discard_stale() -> int:
    stale = list(Upload.objects.filter(created_at__lt=timezone.now() - KEPT_FOR))
    for upload in stale:
        discard(upload)
    return len(stale)
