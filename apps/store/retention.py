"""Deleting records that have been kept long enough."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count

from apps.core.configuration import Retention
from apps.core.text import counted
from apps.store import taint
from apps.store.errors import Unreadable, Unstorable
from apps.store.namespaces import Namespace
from apps.store.notifications import INDEX, INDEXED, SUBJECTS, Notice, NoticeSubject
from apps.store.provider import StorageProvider
from apps.store.records import Timestamped, now
from apps.store.switches import SwitchSnapshot

#: So many unreadable records are named for each namespace. All are counted.
NAMED = 20

#: Says of a key and its value whether it has expired, or raises `Unreadable`.
Rule = Callable[[str, str], bool]


@dataclass
class SweepCount:
    namespace: Namespace
    deleted: int = 0
    kept: int = 0
    #: These are kept too, and not counted in `kept`.
    unreadable: int = 0
    faults: list[str] = field(default_factory=list)

    def note(self, error: Unreadable) -> None:
        self.unreadable += 1
        if len(self.faults) < NAMED:
            self.faults.append(str(error))


def describe(policy: Retention, namespace: Namespace) -> str:
    amount = _amount(policy, namespace)
    if amount == "always":
        return "always"
    if amount == "session":
        return "as long as its session"
    if namespace is Namespace.CONFIG:
        return f"the last {amount:,}"
    days = counted(int(amount), "day")
    return {
        Namespace.NOTIFICATIONS: f"until delivered, plus {days}",
        Namespace.TAINT: f"{days}, and as long as its session",
    }.get(namespace, days)


def sweep(store: StorageProvider, policy: Retention, *, dry_run: bool = False) -> list[SweepCount]:
    """Apply `policy` to each namespace. A dry run counts what a real one would delete."""
    for namespace in Namespace:
        # A backend that is down refuses here, before anything is deleted.
        store.list(namespace, limit=1)
    sweeping = _Sweep(store, policy, now())
    return [sweeping.apply(namespace, dry_run) for namespace in Namespace]


def summary(counts: list[SweepCount], *, dry_run: bool = False) -> str:
    deleted = sum(swept.deleted for swept in counts)
    unreadable = sum(swept.unreadable for swept in counts)
    verb = "Would delete" if dry_run else "Deleted"
    kept = f" Unreadable, and so kept: {unreadable:,}." if unreadable else ""
    return f"{verb} {counted(deleted, 'expired record')}.{kept}"


def _amount(policy: Retention, namespace: Namespace) -> int | str:
    unit = "snapshots" if namespace is Namespace.CONFIG else "days"
    amount: int | str = getattr(policy, f"{namespace.name.lower()}_{unit}")
    return amount


@dataclass
class _Sweep:
    """Rules that depend on other records judge those again, so a dry run agrees with a real one."""

    store: StorageProvider
    policy: Retention
    moment: datetime

    def apply(self, namespace: Namespace, dry_run: bool) -> SweepCount:
        swept, has_expired = SweepCount(namespace), self._rule(namespace)
        if has_expired is None:
            swept.kept = self.store.usage(namespace).keys
            return swept
        for key, text in self.store.items(namespace, skip=swept.note):
            try:
                # The comparison spares a record that was written again in the meantime.
                if has_expired(key, text) and (
                    dry_run or self.store.compare_and_set(key, text, None)
                ):
                    swept.deleted += 1
                else:
                    swept.kept += 1
            except Unreadable as error:
                swept.note(error)
            except Unstorable as error:
                swept.note(Unreadable(key, f"it was not written through the store. {error}"))
        return swept

    def _rule(self, namespace: Namespace) -> Rule | None:
        amount = _amount(self.policy, namespace)
        if amount == "session":
            # The agent can delete a session, which must not clear its marks that same night.
            amount = self.policy.sessions_days
        if not isinstance(amount, int):
            return None
        if namespace is Namespace.CONFIG:
            return _past_the_newest(amount)
        cutoff = self.moment - timedelta(days=amount)
        if namespace is Namespace.NOTIFICATIONS:
            return lambda key, text: self._was_delivered(key, text, cutoff)
        if namespace is Namespace.TAINT:
            return lambda key, text: (
                Timestamped.parse(key, text).at < cutoff and self._has_ended(key)
            )
        return lambda key, text: Timestamped.parse(key, text).at < cutoff

    def _was_delivered(self, key: str, text: str, cutoff: datetime) -> bool:
        """A notice's subject and its entries in the index go when the notice does."""
        if key == INDEXED:
            return False
        notice: Notice | None
        if key.startswith((SUBJECTS, INDEX)):
            is_entry = key.startswith(INDEX)
            named = key.rpartition(":")[2] if is_entry else NoticeSubject.parse(key, text).notice
            if (notice := Notice.load(self.store, Namespace.NOTIFICATIONS + named)) is None:
                return True
        else:
            notice = Notice.parse(key, text)
        return notice.delivered_at is not None and notice.delivered_at < cutoff

    def _has_ended(self, mark: str) -> bool:
        has_expired = self._rule(Namespace.SESSIONS) or (lambda key, text: False)
        try:
            return all(has_expired(*state) for state in taint.session_state(self.store, mark))
        except Unreadable:
            return False


def _past_the_newest(kept: int) -> Rule:
    """Snapshots are listed newest first. An unreadable one takes no place from the others."""
    position = count(1)

    def has_expired(key: str, text: str) -> bool:
        SwitchSnapshot.parse(key, text)
        return next(position) > kept

    return has_expired
