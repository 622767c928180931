"""What the Console makes of a page's source: what a reviewer sees, and what then goes live."""

import hashlib
import json
from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from apps.publishing.gate.search import PageFinding
from apps.publishing.page_source import PageSource
from apps.site.pages import NavigationItem, PageCopy
from apps.store.lineage import TablesRead


class ReportRecord(BaseModel):
    model_config = ConfigDict(frozen=True)

    query: str
    #: A role that can read public columns alone computed it.
    is_public: bool = False
    #: The columns that it read, each with its label, by table.
    read: dict[str, dict[str, str]] = {}
    #: Their identities, which outlast renaming, and those of the open columns under a materialized
    #: view that it read. None in a revision from 0.1.0.
    columns: list[int] | None = None
    #: A hash of the columns, views and functions that it used. Empty in a revision from 0.1.0.
    definition: str = ""
    #: The columns that it could not run without, and that a person has yet to label.
    unlabelled: list[str] = []


class RenderedPages(BaseModel):
    """Requests and revisions store it, so a field that is renamed keeps its key as an alias."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    slug: str
    source: PageSource = Field(validation_alias="manuscript", serialization_alias="manuscript")
    #: In reading order, and without the navigation, which they share.
    pages: list[PageCopy]
    navigation: list[NavigationItem]
    reports: list[ReportRecord]
    findings: list[PageFinding]
    #: What the author should know, such as a link that leads nowhere. None of it blocks.
    notes: list[str]
    #: `catalog.version` from before the first report ran.
    version: int
    #: For its lineage.
    tables_read: TablesRead = TablesRead()
    #: The only apps that its author could use, and so that its reports can. None is all.
    apps: list[str] | None = None

    @property
    def title(self) -> str:
        return self.pages[0].title

    @property
    def slugs(self) -> list[str]:
        return [page.slug for page in self.pages]

    @property
    def made_at(self) -> datetime:
        """When the last of its reports had run."""
        return self.pages[-1].published_at

    @property
    def copies(self) -> list[PageCopy]:
        """The pages as the site gets them."""
        return [page.model_copy(update={"navigation": self.navigation}) for page in self.pages]

    @property
    def read(self) -> dict[str, dict[str, str]]:
        merged: dict[str, dict[str, str]] = {}
        for report in self.reports:
            for table, columns in report.read.items():
                merged.setdefault(table, {}).update(columns)
        return dict(sorted(merged.items()))

    @property
    def unlabelled(self) -> list[str]:
        return sorted({column for report in self.reports for column in report.unlabelled})

    @property
    def sha256(self) -> str:
        """Of all that visitors get, except the date."""
        pages = [page.model_dump(exclude={"published_at"}) for page in self.pages]
        content = [pages, [item.model_dump() for item in self.navigation]]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
