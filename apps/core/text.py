"""Which characters count as text."""

import re

#: PostgreSQL holds no NUL, and UTF-8 no surrogate. An escape or a stray byte can make either.
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
