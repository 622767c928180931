"""Each run in the store: how it ended under `cron:`, and its output under `exec:`."""

from itertools import islice
from typing import Literal

from apps.core.actors import Actor
from apps.store import installation
from apps.store.namespaces import Namespace
from apps.store.records import Moment, Name, Record, newest_first
from apps.tables.masks.reading import mask_of

WITHHELD = "The output may hold values that are masked for you. An admin can read it."


class Run(Record):
    job: Name
    #: When it was due. There is one run for each.
    slot: Moment
    #: Of the script that ran.
    sha256: str
    state: Literal["running", "done", "failed", "timed out", "interrupted"] = "running"
    exit_code: int | None = None
    seconds: float | None = None

    @property
    def id(self) -> str:
        return f"{self.job}:{newest_first(self.slot)}"

    @property
    def key(self) -> str:
        return Namespace.CRON + self.id

    @property
    def went_wrong(self) -> bool:
        return self.state not in ("running", "done")

    @property
    def outcome(self) -> str:
        if self.state == "failed":
            return f"failed with exit code {self.exit_code}"
        return self.state


class Output(Record):
    run: Name
    text: str

    @property
    def key(self) -> str:
        return Namespace.EXEC + self.run


def latest(job: str, count: int = 1) -> list[Run]:
    found = Run.scan(installation.current(), f"{Namespace.CRON}{job}:", page=min(count, 100))
    return list(islice(found, count))


def with_output(found: list[Run], *, by: Actor) -> list[tuple[Run, str]]:
    """A job can read every column, so its output is for those from whom none is masked."""
    is_withheld = bool(mask_of(by))
    outputs = (Output.load(installation.current(), Namespace.EXEC + run.id) for run in found)
    texts = [output.text if output else "" for output in outputs]
    return [
        (run, text and WITHHELD if is_withheld else text)
        for run, text in zip(found, texts, strict=True)
    ]


def again(run: Run) -> Run:
    """As it stands now."""
    return Run.load(installation.current(), run.key) or run.changed(state="interrupted")
