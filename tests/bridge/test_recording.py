import uuid

from django.utils import timezone

from apps.bridge import recording
from apps.bridge.models import Kind, Signal


def test_a_batch_that_is_sent_twice_is_stored_once(db):
    batch = [recording.Row(uuid.uuid4(), timezone.now(), Kind.VIEW, "a", n, "") for n in range(2)]
    recording.write(batch)
    recording.write(batch)
    assert Signal.objects.count() == 2
