"""Files that staff import in the Console: kept in its own folder, previewed, loaded, deleted."""

from collections.abc import Iterable
from datetime import timedelta

from django.utils import timezone

from apps.core.actors import Actor, Rank
from apps.core.errors import NotFound, Refusal
from apps.core.progress import Progress
from apps.tables import importing
from apps.tables.importing import Order
from apps.tables.models import Upload

KEPT_FOR = timedelta(days=1)


def receive(name: str, chunks: Iterable[bytes], order: Order, *, by: Actor) -> Upload:
    by.require(Rank.MEMBER, "import a file")
    # The row comes first, so that a file that arrives only in part is cleared away too.
    upload = Upload.objects.create(name=name, by=by.name, order=order.model_dump(mode="json"))
    upload.path.parent.mkdir(exist_ok=True)
    with upload.path.open("xb") as file:
        file.writelines(chunks)
    return upload


def find(upload_id: str, *, by: Actor) -> Upload:
    if upload := Upload.objects.filter(pk=upload_id, by=by.name).first():
        return upload
    raise NotFound("That file has been imported already, or was cleared away. Upload it again.")


def change_order(upload: Upload, order: Order) -> None:
    upload.order = order.model_dump(mode="json")
    upload.save(update_fields=["order"])


def preview(upload: Upload, progress: Progress) -> None:
    """Read all of the file, and note what an import would make of it or why it cannot be read."""
    try:
        with upload.path.open("rb") as file:
            seen = importing.preview(file, upload.name, Order(**upload.order), progress)
        upload.preview, upload.problem = seen.model_dump(mode="json"), ""
    except Refusal as refusal:
        upload.preview, upload.problem = None, str(refusal)
    upload.save(update_fields=["preview", "problem"])


def load(upload: Upload, *, by: Actor, progress: Progress) -> importing.Imported:
    with upload.path.open("rb") as file:
        order = Order(**upload.order)
        done = importing.import_file(file, upload.name, order, by=by, progress=progress)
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
