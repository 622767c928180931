"""A secret in use: how it is added to a call, and what must be kept out of the reply."""

from base64 import b64encode
from urllib.parse import quote

from apps.system.api.secrets import SHORTEST, SecretType
from apps.system.proxy import paths
from apps.system.proxy.headers import Headers
from apps.system.proxy.scrubbing import Scrubber

#: Some APIs take the key as the user's name. A name this long, with a shorter password, is one.
KEY_LENGTH = 20


class Credential:
    def __init__(self, type: SecretType, parameter: str, value: str, *also_secret: str) -> None:
        self._type, self._parameter, self._value = type, parameter, value
        self.scrubber = Scrubber([*_secret_parts(type, value), *also_secret])

    def add_to(self, query: str, headers: Headers) -> tuple[str, Headers]:
        """Whatever the caller put in the credential's place is dropped."""
        match self._type:
            case SecretType.QUERY:
                own = f"{self._parameter}={quote(self._value, safe='')}"
                return "&".join([*paths.without(query, self._parameter), own]), headers
            case SecretType.HEADER:
                name, value = self._parameter, self._value
            case SecretType.BASIC:
                name, value = "Authorization", basic(self._value)
            case _:
                name, value = "Authorization", f"Bearer {self._value}"
        others = [pair for pair in headers if pair[0].lower() != name.lower().encode()]
        return query, [*others, (name.encode(), value.encode())]


def basic(login: str) -> str:
    return f"Basic {b64encode(login.encode()).decode()}"


def _secret_parts(type: SecretType, value: str) -> list[str]:
    parts = [value]
    if type is SecretType.BASIC:
        user, _, password = value.partition(":")
        is_key = len(password) < SHORTEST or (
            len(password) < KEY_LENGTH <= len(user) and "@" not in user
        )
        parts += [basic(value).removeprefix("Basic "), password, user if is_key else ""]
    elif type is SecretType.HEADER:
        parts.append(value.partition(" ")[2])  # As in "Token abc123".
    return [part for part in parts if len(part) >= SHORTEST]
