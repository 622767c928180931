"""Everything that is a key and a value. Importing this package loads no Django.

from apps.store import open_store

with open_store("sqlite:///notes.db") as store:
    store.set("sessions:a", "text")
"""

from apps.store.backends.base import Address, Backend, Usage
from apps.store.errors import Unavailable, Unreadable, Unstorable
from apps.store.provider import StorageProvider, open_store

__all__ = [
    "Address",
    "Backend",
    "StorageProvider",
    "Unavailable",
    "Unreadable",
    "Unstorable",
    "Usage",
    "open_store",
]
