"""A table for each zone. Code reaches them through `installation.current()`."""

from django.db import models
from django.db.models import Func, Q
from django.db.models.lookups import LessThanOrEqual

from apps.store.backends.base import KEY_BYTES, STORED_BYTES
from apps.store.namespaces import PREFIXES, Zone


def _within(column: str, most: int) -> Q:
    size = Func(column, function="octet_length", output_field=models.IntegerField())
    return Q(LessThanOrEqual(size, most))


def _under(*zones: Zone) -> Q:
    prefixes = (prefix.value for zone in zones for prefix in PREFIXES[zone])
    return Q(*(("key__startswith", prefix) for prefix in prefixes), _connector=Q.OR)


def _rules(zone: Zone, keys: Q) -> list[models.BaseConstraint]:
    """They hold raw SQL to what the interface allows."""
    sizes = _within("key", KEY_BYTES) & _within("value", STORED_BYTES)
    return [
        models.CheckConstraint(name=f"{zone}_namespaces", condition=keys),
        models.CheckConstraint(name=f"{zone}_limits", condition=sizes),
    ]


class Pair(models.Model):
    key = models.TextField(primary_key=True, db_collation="C")
    value = models.TextField()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.key


class Entry(Pair):
    class Meta:
        constraints = _rules(Zone.OPEN, _under(Zone.OPEN))


class Trail(Pair):
    #: The login that added the row. The agent has no right to set this column.
    writer = models.TextField(
        db_default=Func(template="SESSION_USER", output_field=models.TextField())
    )

    class Meta:
        constraints = _rules(Zone.TRAIL, _under(Zone.TRAIL))


class Closed(Pair):
    class Meta:
        constraints = _rules(Zone.CLOSED, ~_under(Zone.OPEN, Zone.TRAIL))
