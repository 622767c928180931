"""What `verify` tries as each OS user. A refusal is a PermissionError. Nothing is changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from clickhouse_driver.errors import ErrorCodes

from apps.analytics.clickhouse import connection
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.surfaces import Account

_ACCESS_DENIED, _AUTHENTICATION_FAILED = 497, 516
_REFUSALS = {
    ErrorCodes.READONLY,
    ErrorCodes.UNKNOWN_USER,
    ErrorCodes.WRONG_PASSWORD,
    ErrorCodes.REQUIRED_PASSWORD,
    ErrorCodes.IP_ADDRESS_NOT_ALLOWED,
    _ACCESS_DENIED,
    _AUTHENTICATION_FAILED,
}


def log_in_bare(root: str, user: str) -> None:
    with _outcome(), connection.log_in(Home(Path(root)), user, ""):
        pass


def read(root: str, account: str) -> None:
    _run(root, account, "SELECT count() FROM signals")


def write(root: str, account: str) -> None:
    _run(root, account, "INSERT INTO signals SELECT * FROM signals WHERE 0")


def _run(root: str, account: str, statement: str) -> None:
    with _outcome(), connection.connect(Home(Path(root)), Account(account)) as client:
        client.execute(statement)


@contextmanager
def _outcome() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if isinstance(refusal, connection.QueryFailed) and refusal.number in _REFUSALS:
            raise PermissionError from refusal
        raise OSError(str(refusal)) from refusal
