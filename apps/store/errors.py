"""The store's refusals, which are the same on every backend."""

from apps.core.errors import Refusal


class Unstorable(Refusal, ValueError):
    """No backend takes this key or value."""


class Unavailable(Refusal):
    """The backend cannot be opened or reached, or the store is closed."""


class Unreadable(Refusal):
    """The key has a value, but it cannot be decrypted or is not the record that it should be."""

    def __init__(self, key: str, reason: str) -> None:
        super().__init__(f"{key} cannot be read: {reason}")
        self.key, self.reason = key, reason

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.key, self.reason)
