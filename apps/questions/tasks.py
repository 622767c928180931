from django.utils import timezone

from apps.core import channels
from apps.questions.models import HISTORY_KEPT_FOR, PastQuery


@channels.on(sweep_minutes=60)
def forget_old_queries() -> None:
    PastQuery.objects.filter(at__lt=timezone.now() - HISTORY_KEPT_FOR).delete()
