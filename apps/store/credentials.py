"""Credentials: recognising them in text, and reading a file that holds one.

They are recognised by their published formats. A bare password has none, and passes.
"""

import os
import pwd
import re
from pathlib import Path

from apps.core import hints
from apps.store.errors import Unavailable, Unstorable

REDACTED = "[redacted]"

_IN_URL = "a password in a URL"
# These end in a letter or digit, and yet a word may start after them: JSON's escapes and the
# colours of a terminal.
_ESCAPES = (r"\\[bfnrt]", r"\\u[0-9a-f]{4}", r"\[m", r"[\[;]\dm", r"[\[;]\d\dm", r";\d\d\dm")


def _token(start: str, rest: str, *, not_after: str = "[A-Za-z0-9]") -> str:
    """It looks behind only after its literal start, which lets `re` skip ahead quickly.

    `rest` takes the word to its end, so that neither a cut nor a redaction uncovers a new match.
    """
    escaped = "|".join(f"(?<={escape}{start})" for escape in _ESCAPES)
    return f"{start}(?:(?<!{not_after}{start})|{escaped}){rest}"


_FORMATS = [
    (kind, re.compile(pattern, re.ASCII))
    for kind, pattern in (
        ("a private key", r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:[^-]|-(?!--))*+"),
        ("an AWS access key", _token("AKIA", r"[A-Z0-9]{16}\w*")),
        ("a Bulkhead token", _token("bh_", r"[\w-]{40,}")),
        ("a GitHub token", _token("gh", r"[pousr]_[A-Za-z0-9]{36,}")),
        ("a GitHub token", _token("github_pat_", r"\w{40,}")),
        ("a GitLab token", _token("glpat-", r"[\w-]{20,}")),
        ("a Slack token", _token("xox", r"[abeprs]-[\w-]{20,}")),
        ("an API key", _token("sk-", r"(?=[\w-]{0,40}(?:[A-Z]|[a-z\d]{32}))[\w-]{32,}")),
        ("a Stripe key", r"k_live_(?<=[sr]k_live_)\w{16,}"),
        ("a Google API key", _token("AIza", r"[\w-]{35,}")),
        (
            "a JSON Web Token",
            _token("eyJ", r"[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{16,}", not_after=r"[\w-]"),
        ),
        ("a bearer token", r"Bearer (?=[\w.~+/-]{0,40}\d)[\w.~+/-]{24,}=*"),
        (_IN_URL, r"://[^\s/:@\"\\]{0,100}+:(?!\d++[?#])[^\s/@\"\\]{1,200}+@"),
    )
]


def refuse_credentials(text: str) -> None:
    for kind, pattern in _FORMATS:
        if pattern.search(text):
            raise Unstorable(
                f"The value holds what looks like {kind}, and the store keeps no secrets. "
                f"Keep it with {hints.command('secret set')}, and store the secret's name.",
                code="credential",
            )


def redact(text: str) -> str:
    """Make text that nobody chose, such as a program's output, fit to be stored.

    Cut the text afterwards: the start of a credential is no longer recognised.
    """
    for kind, pattern in _FORMATS:
        text = pattern.sub(f"://{REDACTED}@" if kind == _IN_URL else REDACTED, text)
    return text


def read_private(path: Path, holds: str) -> str:
    """The text of a file that nobody but this process's user can open."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            found = os.fstat(file.fileno())
            if found.st_uid != os.geteuid() or found.st_mode & 0o077:
                user = pwd.getpwuid(os.geteuid()).pw_name
                raise Unavailable(
                    f"{path} holds {holds}, so only {user} may be able to open it. "
                    f"Give it to {user} with chown, and close it with chmod 600."
                )
            return file.read()
    except OSError as error:
        raise Unavailable(f"{path} should hold {holds}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise Unavailable(f"{path} should hold {holds} as text. Save it as UTF-8.") from None
