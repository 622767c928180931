"""Keys as the names of objects, with their order and their prefixes kept.

Servers that keep objects in files tidy `//`, `..` and backslashes, refuse a name that is also a
folder, and allow 255 bytes between slashes. So no key reaches them with any of these.
"""

import re
from string import ascii_lowercase, ascii_uppercase, digits

_PLAIN = frozenset((digits + ascii_uppercase + ascii_lowercase + "-:_`").encode())
_ALPHABET = digits + ascii_uppercase + ascii_lowercase
#: Each other byte becomes the mark of its range, which sorts where the range does, and a letter.
_RANGES = {0x00: "!", 0x2E: ".", 0x3B: "=", 0x5B: "^", 0x7B: "{", 0xA0: "}", 0xD0: "~"}

SEGMENT = 200
#: Makes a folder's name longer than any file's.
_FOLDER = "+/"


def _code(byte: int) -> str:
    if byte in _PLAIN:
        return chr(byte)
    start = max(start for start in _RANGES if start <= byte)
    return _RANGES[start] + _ALPHABET[byte - start]


_CODES = [_code(byte) for byte in range(256)]
_BYTES = {code: byte for byte, code in enumerate(_CODES)}
_CODE = re.compile(f"[{re.escape(''.join(_RANGES.values()))}]?.", re.DOTALL)


def name_of(key: str) -> str:
    flat = "".join(_CODES[byte] for byte in key.encode())
    return _FOLDER.join(flat[start : start + SEGMENT] for start in range(0, len(flat), SEGMENT))


def key_of(name: str) -> str | None:
    """None for an object that the store did not write."""
    try:
        key = bytes(_BYTES[code] for code in _CODE.findall(name.replace(_FOLDER, ""))).decode()
    except (KeyError, UnicodeDecodeError):
        return None
    return key if key and name_of(key) == name else None
