"""From "delete rows from runs older than 90 days every Sunday" to a policy's draft.

Every word must be accounted for. A sentence with a condition that is not understood would
otherwise delete more than its author meant.
"""

import re
from dataclasses import dataclass

from apps.core import hints, schedules
from apps.core.actors import SCHEDULER, Actor
from apps.core.errors import InvalidInput
from apps.core.schedules import NUMBER, Sentence, read_number
from apps.retention import targets
from apps.retention.models import KeepRule, Unit
from apps.retention.policies import DEFAULT_MAX_SHARE, PolicyDraft

EXAMPLES = (
    '"delete rows from crm.runs older than 90 days every Sunday"',
    '"keep the newest 1000 rows in crm.runs, daily at 3am"',
    '"keep crm.runs for 6 months, on the 1st"',
)

_PART = r'(?:"(?:[^"]|"")+"|[^\s".=<>]+)'
_NAME = rf"{_PART}(?:\.{_PART})?"
# Only digits may touch their unit, or "any" would be a year.
_AGE = (
    rf"(?P<amount>{NUMBER})(?:[ -]|(?<=\d))"
    r"(?P<unit>minute|min|hour|hr|h|day|d|week|wk|w|month|year|yr|y)s?"
)
_THINGS = r"(?:rows|records|entries|data|items|everything|anything)"
_NEWEST = rf"(?:the )?(?:newest|latest|last|most recent) (?P<amount>{NUMBER})"
_NEWEST_TOO = rf"the (?P<amount>{NUMBER}) (?:newest|latest|most recent)"
_RECENT = rf"(?:the )?(?:last|latest|newest|past|most recent) {_AGE}"
_LAST_ONE = r"the (?:last|past) (?P<unit>hour|day|week|month|year)"
_ALL_BUT = r"(?:(?:all|everything|all rows) but|(?:all |everything |all rows )?except(?: for)?)"
_THAT_ARE = r"(?:(?:that|which|once they|when they|if they) are |that is )?"

_DELETE = r"(?:delete|remove|purge|prune|expire|clear(?: out)?|clean(?: ?up| out)?)"
_KEEP = r"(?:only )?(?:keep|retain)(?: only| just)?"
#: Each way to state a rule, under the verb with which it means what it seems to.
_RULES = {
    _DELETE: (
        rf"{_THAT_ARE}older than {_AGE}(?: old| ago)?",
        rf"{_THAT_ARE}(?:more than|over) {_AGE} (?:old|ago)",
        rf"after {_AGE}",
        *(rf"{_ALL_BUT} {kept}" for kept in (_RECENT, _LAST_ONE, _NEWEST, _NEWEST_TOO)),
    ),
    _KEEP: (
        *(rf"(?:from |for )?{kept}" for kept in (_RECENT, _LAST_ONE)),
        rf"{_THAT_ARE}(?:newer|younger) than {_AGE}",
        rf"(?:for )?{_AGE}(?:'? worth)?",
        _NEWEST,
        _NEWEST_TOO,
    ),
}
_COLUMN = (
    rf"(?:by|using|based on|according to) (?:the )?(?:column )?({_PART})(?: column)?",
    rf"(?:where|whose|with) (?:the |an? )?({_PART})(?: is)?(?= older| more| over)",
)
_ZONE = r"(?:in )?(UTC|[a-z]+/[a-z_/+0-9-]+)(?: time)?"
_FROM = r"(?:from|in|of|on)"
_TABLE = (
    rf"(?:all )?(?:the )?(?:old )?(?:(?P<before>{_THINGS}) )?(?:{_FROM} )?(?:the )?"
    rf"(?:table )?(?P<table>rejected (?:entries|comments)|{_NAME})(?: table)?"
    rf"(?: (?P<after>{_THINGS}))?"
)
_UNITS = {"mi": Unit.MINUTES, "mo": Unit.MONTHS}
_UNITS |= {unit[0]: unit for unit in (Unit.HOURS, Unit.DAYS, Unit.WEEKS, Unit.YEARS)}


@dataclass(frozen=True)
class ParsedSentence:
    table: str
    rule: KeepRule
    #: Each is None where the sentence does not say.
    cron: str | None
    column: str | None
    timezone: str | None
    #: What else it may name, if there is such a table: "order items" may be order_items.
    other_tables: list[str]


def parse(
    sentence: str,
    *,
    column: str | None = None,
    timezone: str | None = None,
    max_share: int = DEFAULT_MAX_SHARE,
    keeps_undo: bool = True,
    by: Actor = SCHEDULER,
) -> PolicyDraft:
    """The options say what the sentence does not. Where both do, they must agree."""
    said = read(sentence)
    _require_one_table(said.table, said.other_tables, by)
    return PolicyDraft(
        table=said.table,
        rule=said.rule,
        column=_either("column", said.column and said.column.strip('"'), column),
        cron=said.cron,
        timezone=_either("timezone", said.timezone, timezone),
        max_share=max_share,
        keeps_undo=keeps_undo,
    )


def read(sentence: str) -> ParsedSentence:
    text = Sentence(sentence)
    text.take("please")
    if re.search(rf"\b{_KEEP}\b", text.rest, re.IGNORECASE):
        text.take(rf"(?:and )?{_DELETE} the rest")
    zone = text.take(_ZONE)
    column = next(filter(None, map(text.take, _COLUMN)), None)
    # The rule is looked for last, so that "every 6 hours" is not taken for an age.
    cron = schedules.take_schedule(text)
    rule = _take_rule(text)
    table = re.fullmatch(_TABLE, text.rest, re.IGNORECASE)
    if not (rule and table):
        fault = (
            f"could not place the words {text.rest!r}" if rule else "found no age or number of rows"
        )
        if rule and not text.rest:
            fault = "found no table"
        raise _unclear(
            f"Bulkhead {fault} in that sentence, and will not guess. It understands these:\n  "
            + "\n  ".join(EXAMPLES)
            + f"\nThe schedule can be {schedules.EXAMPLES}."
        )
    name = table["table"]
    _require_no_adjective(sentence, name)
    others = [table["before"], table["after"], table["after"] and f"{name}_{table['after']}"]
    return ParsedSentence(
        name,
        rule,
        cron,
        column[1] if column else None,
        zone[1] if zone else None,
        [other for other in others if other and other.lower() != "rows"],
    )


def _unclear(message: str) -> InvalidInput:
    return InvalidInput(message, field="sentence")


def _either(option: str, said: str | None, given: str | None) -> str | None:
    if said and given and said.lower() != given.lower():
        raise InvalidInput(
            f"The sentence says {said}, but {hints.option(option)} says {given}. Give one of them.",
            field=option,
        )
    return given or said


def _require_one_table(name: str, others: list[str], by: Actor) -> None:
    for other in (target for each in others for target in targets.named(each, by)):
        if (meant := targets.find(name, by).name) != other.name:
            raise _unclear(f'That could be {meant} or {other.name}. Say "rows from" one of them.')


def _require_no_adjective(sentence: str, table: str) -> None:
    """To "keep the last 12 monthly reports" is not to keep 12 of all reports, monthly."""
    pattern = (
        rf"(?<!\S)(?<!every )(?<!each )(?<!\bon )({schedules.ADJECTIVE}) "
        rf"(?:old )?(?:{_THINGS}|{re.escape(table)})(?!\w)"
    )
    if found := re.search(pattern, " ".join(sentence.split()), re.IGNORECASE):
        raise _unclear(
            f"Does {found[1]!r} say which rows, or when to run? A policy cannot choose among "
            "the old rows. If it is the schedule, put it at the end of the sentence."
        )


def _take_rule(text: Sentence) -> KeepRule | None:
    for verb, forms in _RULES.items():
        if text.take(verb):
            found = next(filter(None, map(text.take, forms)), None)
            return _rule(found) if found else None
    return None


def _rule(found: re.Match[str]) -> KeepRule:
    parts = found.groupdict()
    amount, word = read_number(parts.get("amount", "1")), parts.get("unit", "").lower()
    if amount == 0:
        raise _unclear(f"That would keep nothing. To empty a table, use {hints.command('sql')}.")
    return KeepRule(amount=amount, unit=_UNITS.get(word[:2]) or _UNITS.get(word[:1], Unit.ROWS))
