import uuid

from django.utils import timezone

from apps.bridge import visits
from apps.bridge.models import SignalKind, VisitSignal


def test_a_batch_that_is_sent_twice_is_stored_once(db):
    batch = [
        visits.PendingSignal(uuid.uuid4(), timezone.now(), SignalKind.VIEW, "a", n, "")
        for n in range(2)
    ]
    visits.write(batch)
    visits.write(batch)
    assert VisitSignal.objects.count() == 2
