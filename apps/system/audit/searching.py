"""Reading the log. A call and its result are two links of the chain, shown as one entry."""

from django.db.models import Q

from apps.system.api.audit import AuditEntry, Entries, Event, Search
from apps.system.models import Entry


def search(wanted: Search) -> Entries:
    lookups = {
        "connector": wanted.connector,
        "surface": wanted.surface,
        "who": wanted.who,
        "event": wanted.event,
        "at__gte": wanted.since,
        "at__lt": wanted.until,
        "id__lt": wanted.before,
    }
    entries = Entry.objects.filter(**{key: value for key, value in lookups.items() if value})
    if wanted.status:
        entries = entries.filter(Q(status=wanted.status) | Q(result__status=wanted.status))
    if text := wanted.text:
        in_detail = Q(detail__icontains=text) | Q(result__detail__icontains=text)
        entries = entries.filter(Q(path__icontains=text) | in_detail)
    newest = entries.exclude(event=Event.RESULT).select_related("result").order_by("-id")
    found = list(newest[: wanted.limit + 1])
    shown = [_shown(entry) for entry in found[: wanted.limit]]
    return Entries(entries=shown, more=len(found) > wanted.limit)


def _shown(entry: Entry) -> AuditEntry:
    facts = {name: getattr(entry, name) for name in AuditEntry.model_fields}
    if result := getattr(entry, "result", None):
        facts |= {name: getattr(result, name) for name in ("status", "duration_ms", "reply_bytes")}
        facts["detail"] = " ".join(filter(None, [entry.detail, result.detail]))
    return AuditEntry(**facts)
