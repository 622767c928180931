"""Recognising credentials by their published formats. A bare password has none, and passes."""

import re

from apps.store.errors import Unstorable

REDACTED = "[redacted]"

# Each starts with a literal and looks behind it afterwards, which lets `re` skip ahead quickly.
# In JSON a line break is \n, so a token may follow that letter.
_START = r"(?<![^\W_nrt]{0})(?<![^\\][nrt]{0})"


def _token(start: str, rest: str) -> str:
    return start + _START.format(start) + rest


_FORMATS = [
    (kind, re.compile(pattern, re.ASCII))
    for kind, pattern in (
        ("a private key", r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:[^-]|-(?!--))*+"),
        ("an AWS access key", _token("AKIA", r"[A-Z0-9]{16}\b")),
        ("a GitHub token", _token("gh", r"[pousr]_[A-Za-z0-9]{36,}")),
        ("a GitHub token", _token("github_pat_", r"\w{40,}")),
        ("a GitLab token", _token("glpat-", r"[\w-]{20,}")),
        ("a Slack token", _token("xox", r"[abeprs]-[\w-]{20,}")),
        ("an API key", _token("sk-", r"(?=[\w-]{0,40}(?:[A-Z]|[a-z\d]{32}))[\w-]{32,}")),
        ("a Stripe key", r"k_live_(?<=[sr]k_live_)\w{16,}"),
        ("a Google API key", _token("AIza", r"[\w-]{35}")),
        ("a JSON Web Token", r"eyJ(?<![\w-]eyJ)[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{16,}"),
        ("a bearer token", r"Bearer (?=[\w.~+/-]{0,40}\d)[\w.~+/-]{24,}=*"),
        ("a password in a URL", r"://[^\s/:@\"\\]{0,100}+:(?!\d++[?#])[^\s/@\"\\]{1,200}+@"),
    )
]


def refuse_credentials(text: str) -> None:
    for kind, pattern in _FORMATS:
        if pattern.search(text):
            raise Unstorable(
                f"The value holds what looks like {kind}, and the store keeps no secrets. "
                "Keep it with `bulkhead secret set`, and store the secret's name."
            )


def redact(text: str) -> str:
    """Make text that nobody chose, such as a program's output, fit to be stored."""
    for _, pattern in _FORMATS:
        text = pattern.sub(REDACTED, text)
    return text
