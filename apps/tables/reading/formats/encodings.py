"""Turn a file's bytes into text."""

import codecs
import math
import re
from collections.abc import Iterator
from itertools import islice

from apps.core.errors import Refusal
from apps.tables.reading.options import ReadContext
from apps.tables.reading.source import Source
from apps.tables.reading.wording import quoted_cell

UTF_16 = ["utf_16", "utf_16_le", "utf_16_be"]
#: Columns of prices look half like a mess to the library, and another alphabet wholly.
MAX_MESS = 0.6
ADVICE = "Save it as UTF-8, or name its encoding with --encoding, such as cp1250 or shift_jis."


def choose_encoding(source: Source, context: ReadContext, notes: list[str]) -> str:
    if context.encoding or not source.sample:
        return context.encoding or "utf_8"
    import charset_normalizer  # Plain ASCII is spared the time that it takes to load.

    usual = context.remembered.encoding or "cp1252"
    candidates = UTF_16 if source.sample[:64].count(0) > 2 else ["utf_8", "utf_16", usual]
    matches = charset_normalizer.from_bytes(
        source.sample, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False
    )
    # Other text is hardly ever valid UTF-8, but the library may rank its mojibake higher.
    best = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if not best or (best.encoding == "cp1252" and best.chaos > MAX_MESS):
        raise Refusal(f"{source.name} is not UTF-8, UTF-16 or {_label(usual)} text. {ADVICE}")
    if best.encoding != "utf_8":
        word = re.search(r"\w{0,20}[^\0-\x7f]+\w{0,20}", str(best))
        example = f", which gives {quoted_cell(word[0])}" if word else ""
        notes.append(f"Read as {_label(best.encoding)}{example}. --encoding chooses another.")
    return best.encoding


def decode(source: Source, encoding: str, start: float = 0, end: float = 0.5) -> Iterator[str]:
    """Decode strictly, and drop a byte-order mark. Progress moves from `start` to `end`."""
    decoder, done = codecs.getincrementaldecoder(encoding)(), 0
    try:
        for chunk in source.chunks(start, end):
            text = decoder.decode(chunk)
            yield text if done else text.lstrip("\ufeff")
            done += 1
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        line = 1 + sum(chunk.count(b"\n") for chunk in islice(source.chunks(end, end), done))
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        raise Refusal(
            f"Line {line:,} of {source.name} is not {_label(encoding)} text. {ADVICE}"
        ) from None


def _label(encoding: str) -> str:
    return codecs.lookup(encoding).name.upper().replace("CP12", "Windows-12")
