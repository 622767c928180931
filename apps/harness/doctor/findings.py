"""What the doctor has to say."""

from collections.abc import Callable
from dataclasses import dataclass

ERROR, WARNING, INFO = "error", "warning", "info"


@dataclass(frozen=True)
class Finding:
    level: str
    file: str
    message: str
    #: Edits the plan that was examined. Only what needs no guess has a fix.
    fix: Callable[[], object] | None = None
