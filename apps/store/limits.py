"""What a key and a value may be. It is what the strictest backend can hold."""

from apps.store.errors import Unstorable

#: An S3 object's name has 1,024 bytes, for the bucket's prefix and the escaped key.
KEY_BYTES = 400
VALUE_BYTES = 16 * 2**20
#: A value as a backend holds it, with room for encryption.
STORED_BYTES = 24 * 2**20
#: One batch is one statement, which PostgreSQL holds in memory.
BATCH_CHARACTERS = 128 * 2**20

#: Added to a prefix, it sorts after every key that has the prefix and before all later ones.
PAST_EVERY_KEY = "\U0010ffff" * (KEY_BYTES // 4 + 1)


def check_key(key: str) -> None:
    if not (type(key) is str and key.isascii() and 0 < len(key) <= KEY_BYTES and "\0" not in key):
        _check(key, "key", KEY_BYTES)
        if not key:
            raise Unstorable("A key cannot be empty. Use one such as sessions:a.")


def check_prefix(prefix: str) -> None:
    _check(prefix, "prefix", KEY_BYTES)


def check_value(value: str) -> None:
    _check(value, "value", VALUE_BYTES)


def _check(text: str, what: str, most: int) -> None:
    if not isinstance(text, str):
        raise Unstorable(f"A {what} must be a string, and this is {type(text).__name__}.")
    try:
        size = len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError as error:
        raise Unstorable(
            f"The {what} is not Unicode text at character {error.start + 1:,}. "
            "Encode binary data as Base64."
        ) from None
    if size > most:
        raise Unstorable(f"The {what} has {size:,} bytes, and the limit is {most:,}. Shorten it.")
    if "\0" in text:
        raise Unstorable(
            f"The {what} has a NUL character, which PostgreSQL cannot hold and so no backend "
            "takes. Encode it as JSON or Base64."
        )
