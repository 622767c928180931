"""Errors that are meant for the user to read."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class Refusal(Exception):
    """Bulkhead will not or cannot do what was asked, and has changed nothing.

    The message names the cause and the way out. Commands print it without a traceback, and the
    Console shows it as it is.
    """


class NotAllowed(Refusal):
    """The caller lacks the authority."""


class NotFound(Refusal):
    """The thing that the caller named does not exist."""


class Overloaded(Refusal):
    """Others are using what this needs. It may well work later."""


class NotRunning(Refusal):
    def __init__(self, root: object) -> None:
        super().__init__(f"Bulkhead is not running in {root}. Start it with `bulkhead up`.")


class WrongSurface(Refusal):
    """Code reached for something that the surface it runs in is kept away from."""


def describe_invalid(error: "ValidationError") -> str:
    """Pydantic's findings as one sentence, without the values, which may be secret."""
    findings = (
        (".".join(map(str, finding["loc"])), _bare(finding["msg"])) for finding in error.errors()
    )
    return "; ".join(f"{field}: {fault}" if field else fault for field, fault in findings) + "."


def _bare(message: str) -> str:
    return message.removeprefix("Value error, ").removesuffix(".")
