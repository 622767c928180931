from datetime import timedelta

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from apps.core import channels
from apps.stack import watchdog
from apps.store import notifications

#: Shorter than any notice is kept, so that none is given twice.
NEWS = timedelta(hours=12)


@channels.on()
def report_watchdog_events() -> None:
    """Admins hear of each kind of event once an hour. The page that it links to has them all."""
    for event in reversed(watchdog.events(settings.HOME)):
        key = f"watchdog:{event.at:%F %H}:{event.title}"
        if timezone.now() - event.at < NEWS and not notifications.is_known(key):
            notifications.notify(
                event.title,
                event.detail,
                headline="Bulkhead has stepped in on a database session",
                link=reverse("sessions:index"),
                key=key,
            )
