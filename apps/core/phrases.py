"""Reading a sentence by taking known phrases out of it. What is left was not understood."""

import re

from apps.core.errors import Refusal

MAX_LENGTH = 1_000

_WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_NUMBERS = {word: index + 1 for index, word in enumerate([*_WORDS, "eleven", "twelve"])}
_NUMBERS |= {"a": 1, "an": 1, "fourteen": 14, "fifteen": 15, "eighteen": 18, "twenty": 20}
_NUMBERS |= {"thirty": 30, "sixty": 60, "ninety": 90}
#: A whole number: 1000, 1,000 or a small one in words.
NUMBER = rf"(?:[0-9]{{1,3}}(?:,[0-9]{{3}}){{1,3}}|[0-9]{{1,12}}|{'|'.join(_NUMBERS)})"


class Text:
    def __init__(self, sentence: str) -> None:
        if len(sentence) > MAX_LENGTH or "\0" in sentence:
            raise Refusal(f"Say it in plain text of at most {MAX_LENGTH:,} characters.")
        # Punctuation between words means nothing here. That inside a number or a name does.
        self.rest = " ".join(re.sub(r"[,;.!]+(?=\s|$)", " ", sentence).split())

    def take(self, pattern: str) -> re.Match[str] | None:
        """Remove the first run of whole words that matches, in any case."""
        found = re.search(rf"(?<!\S)(?:{pattern})(?!\S)", self.rest, re.IGNORECASE | re.ASCII)
        if found:
            self.rest = " ".join(f"{self.rest[: found.start()]} {self.rest[found.end() :]}".split())
        return found


def number(word: str) -> int:
    return _NUMBERS.get(word.lower()) or int(word.replace(",", ""))
