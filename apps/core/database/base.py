from functools import cached_property
from types import TracebackType

from django.conf import settings
from django.db import OperationalError
from django.db.backends.postgresql import base
from django.db.utils import DatabaseErrorWrapper
from psycopg import errors

from apps.core import postgres
from apps.core.errors import Overloaded


class DatabaseBusy(Overloaded, OperationalError):
    """Shown like any refusal, and still caught by code that expects Django's error."""


class ErrorWrapper(DatabaseErrorWrapper):
    wrapper: base.DatabaseWrapper

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if isinstance(error, errors.LockNotAvailable):
            message = postgres.explain_lock_timeout(settings.HOME, self.wrapper.connection)
            raise DatabaseBusy(message) from error
        if isinstance(error, errors.OperationalError) and (
            full := postgres.explain_full_login(error)
        ):
            raise DatabaseBusy(full) from error
        super().__exit__(kind, error, traceback)


class DatabaseWrapper(base.DatabaseWrapper):
    @cached_property
    def wrap_database_errors(self) -> DatabaseErrorWrapper:
        return ErrorWrapper(self)
