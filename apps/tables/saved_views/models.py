from django.db import models
from django.urls import reverse

from apps.console.models import Staff

MAX_TITLE_LENGTH = 100


class SavedView(models.Model):
    title = models.CharField(max_length=MAX_TITLE_LENGTH)
    #: As it was called. The ids of the table and of its columns outlast renaming.
    table = models.TextField()
    table_id = models.BigIntegerField(null=True, blank=True)
    column_ids = models.JSONField(default=dict)
    #: The grid's query string, without a search.
    query = models.TextField(blank=True)
    #: An `actions.Layout`.
    layout = models.JSONField(default=dict)
    #: None is the operator.
    owner = models.ForeignKey(Staff, models.CASCADE, null=True, blank=True, related_name="+")
    is_shared = models.BooleanField(default=False)
    #: Rises with each save, so that a page from before cannot replace it.
    revision = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["title", "pk"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("saved_views:show", args=[self.pk])

    @property
    def is_board(self) -> bool:
        return any(pair.startswith("board=") for pair in self.query.split("&"))
