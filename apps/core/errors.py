"""Errors that are meant for the user to read."""


class Refusal(Exception):
    """Bulkhead will not or cannot do what was asked, and has changed nothing.

    The message names the cause and the way out. Commands print it without a traceback, and the
    Console shows it as it is.
    """


class NotAllowed(Refusal):
    """The caller lacks the authority."""


class NotFound(Refusal):
    """The thing that the caller named does not exist."""
