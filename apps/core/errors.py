"""Errors that are meant for the user to read."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import ValidationError


class Refusal(Exception):
    """Bulkhead will not or cannot do what was asked, and has changed nothing.

    The message names the cause and the way out, which `apps.core.hints` words for the edge that
    is asking. Programs go by `code`, never by the message. `field` is the input at fault, and
    `facts` are JSON values that whoever reads the message may see too.
    """

    code = "refused"

    def __init__(self, message: str, *, code: str = "", field: str = "", **facts: Any) -> None:
        super().__init__(message)
        self.code, self.field, self.facts = code or self.code, field, facts


class InvalidInput(Refusal):
    code = "invalid"

    @classmethod
    def from_error(cls, error: "ValidationError") -> "InvalidInput":
        names = [part for part in error.errors()[0]["loc"] if isinstance(part, str)]
        return cls(describe_invalid(error), field=names[-1] if names else "")


class NotAllowed(Refusal):
    """The caller lacks the authority."""

    code = "not_allowed"


class NotFound(Refusal):
    """The thing that the caller named does not exist."""

    code = "not_found"


class Outdated(Refusal):
    """Something changed after it was shown, so the action would not do what was shown."""

    code = "outdated"


class Overloaded(Refusal):
    """Others are using what this needs. It may well work later."""

    code = "overloaded"


class NotRunning(Refusal):
    code = "not_running"

    def __init__(self, root: object) -> None:
        super().__init__(f"Bulkhead is not running in {root}. Start it with `bulkhead up`.")


class WrongSurface(Refusal):
    """Code reached for something that the surface it runs in is kept away from."""

    code = "wrong_surface"


def describe_invalid(error: "ValidationError") -> str:
    """Pydantic's findings as one sentence, without the values, which may be secret."""
    findings = (
        (".".join(map(str, finding["loc"])), _bare(finding["msg"])) for finding in error.errors()
    )
    return "; ".join(f"{field}: {fault}" if field else fault for field, fault in findings) + "."


def _bare(message: str) -> str:
    return message.removeprefix("Value error, ").removesuffix(".")
