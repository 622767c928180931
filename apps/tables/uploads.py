"""Files that staff import in the Console: kept in its own folder, previewed, loaded, deleted."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from django.utils import timezone

from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.core.progress import Progress
from apps.tables import importing
from apps.tables.importing import ImportOptions
from apps.tables.importing.preview import ImportPreview, expecting, preview_import
from apps.tables.models import Upload

KEPT_FOR = timedelta(days=1)


def receive(name: str, chunks: Iterable[bytes], order: ImportOptions, *, by: Actor) -> Upload:
    by.require(StaffRole.MEMBER, "import a file")
    # The row comes first, so that a file that arrives only in part is cleared away too.
    upload = Upload.objects.create(name=name, by=by.name, orders=[order.model_dump(mode="json")])
    upload.path.parent.mkdir(exist_ok=True)
    with upload.path.open("xb") as file:
        file.writelines(chunks)
    return upload


def find(upload_id: str, *, by: Actor, lock: bool = False) -> Upload:
    own = Upload.objects.filter(pk=upload_id, by=by.name)
    if upload := (own.select_for_update() if lock else own).first():
        return upload
    raise NotFound("That file has been imported already, or was cleared away. Upload it again.")


def orders_of(upload: Upload) -> list[ImportOptions]:
    return [ImportOptions.model_validate(each) for each in upload.orders]


def preview_of(upload: Upload) -> ImportPreview | None:
    return ImportPreview.model_validate(upload.preview) if upload.preview else None


def change_orders(upload: Upload, orders: Sequence[ImportOptions]) -> None:
    upload.orders, upload.preview = [order.model_dump(mode="json") for order in orders], None
    upload.save(update_fields=["orders", "preview"])


def preview(upload: Upload, offsets: Mapping[str, int], *, by: Actor, progress: Progress) -> None:
    """Try the import, and keep what it would do or why it would be refused."""
    with upload.path.open("rb") as file:
        seen = preview_import(
            file, upload.name, orders_of(upload), by=by, progress=progress, offsets=offsets
        )
    upload.preview = seen.model_dump(mode="json")
    upload.save(update_fields=["preview"])


def load(upload: Upload, *, by: Actor, progress: Progress) -> list[importing.ImportedTable]:
    """Do what the preview shows, or nothing."""
    shown = preview_of(upload)
    if not (shown and shown.digest):
        raise Refusal("Nothing was loaded, because it has yet to be previewed.")
    # A preview serves once, even if this process dies just after the commit.
    change_orders(upload, shown.orders)
    try:
        with upload.path.open("rb") as file, expecting(shown):
            done = importing.import_sheets(
                file, upload.name, shown.orders, by=by, progress=progress
            )
    except Refusal as refusal:
        preview(upload, {}, by=by, progress=progress)
        raise Refusal(f"{refusal} Go back for a new preview.") from refusal
    discard(upload)
    return done


def discard(upload: Upload) -> None:
    upload.path.unlink(missing_ok=True)
    upload.delete()


def discard_stale() -> int:
    stale = list(Upload.objects.filter(created_at__lt=timezone.now() - KEPT_FOR))
    for upload in stale:
        discard(upload)
    return len(stale)
