"""Recognise personal data and credentials, in a column or in free text.

Nothing here needs Django or a database, and the libraries that check numbers are loaded only when
a value has the shape of one.
"""

from apps.tables.personal_data.columns import classify
from apps.tables.personal_data.text import DataKind, Match, find

__all__ = ["DataKind", "Match", "classify", "find"]
