"""What a page's front matter may say. What is not understood must not end up in the page."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Annotated

from django.utils import timezone
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from apps.core import hints
from apps.core.errors import Refusal, describe_invalid
from apps.core.text import fold
from apps.documents import front_matter
from apps.documents.front_matter import FrontMatter

_MISSHAPEN = re.compile(
    r"""\s*(?:\+\+\+
      | (?:[-\u2013\u2014]+\s*|\{\s*")?(?:title|slug)"?\s*:
      | (?:[-\u2013\u2014]+\s*|\{\s*")?(?:draft|private|unlisted|hidden|password)"?\s*:\s*\S+\s*$
    )""",
    re.I | re.M | re.X,
)
_PROSE = ("title", "description")


class PageSettings(BaseModel):
    model_config = ConfigDict(frozen=True)

    title: Annotated[str, Field(max_length=200)] = ""
    slug: str = ""
    description: Annotated[str, Field(max_length=500)] = ""
    comments: bool = False
    #: The page's place among its neighbours in a folder.
    order: FiniteFloat | None = None
    #: Other generators' marks for a page that must not go out.
    draft: bool = False
    published: bool = True

    @property
    def is_withheld(self) -> bool:
        return self.draft or not self.published


def split(text: str, *, for_staff: bool = False) -> tuple[PageSettings, str]:
    """The settings, and the rest of the page with its line numbers as they were."""
    given, body = front_matter.split(text)
    if not list(given) and _MISSHAPEN.match(body):
        raise Refusal(f"The front matter would be shown as text. {front_matter.FORM}")
    values = {}
    for name in given:
        if name not in PageSettings.model_fields:
            _refuse_if_mistaken(name)
        elif value := given.get(name, prose=name in _PROSE):
            values[name] = value
    try:
        settings = PageSettings.model_validate(values)
    except ValidationError as error:
        raise Refusal(f"In the front matter, {describe_invalid(error)}") from None
    if not settings.is_withheld:
        _refuse_privacy(given, ("access", "filters") if for_staff else ())
    return settings, body


def is_for_staff(given: FrontMatter) -> bool:
    """Whether it is a dashboard."""
    found = ((path[0].lower(), len(path), value.strip().lower()) for path, value in given.leaves())
    return ("access", 1, "staff") in found


def _refuse_if_mistaken(name: str) -> None:
    """Other generators' settings, such as `author`, are passed over."""
    if name in ("refresh", "schedule"):
        where = hints.command("page schedule")
        raise Refusal(f"Remove `{name}`. An admin sets a schedule, with {where}.")
    ours = ("title", "slug", "description", "comments", "draft")
    if name != "subtitle" and (near := get_close_matches(name, ours, 1, cutoff=0.75)):
        raise Refusal(f"The front matter has `{name}`. Did you mean `{near[0]}`?")


# Front matter that asks for privacy. The site would ignore it, so the page is refused.


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


#: Any value but "no" asks for privacy.
_CLOSING = _set("""
    private privacy unlisted hidden hide invisible secret protected protect protection confidential
    internal intranet restricted restrict sensitive classified locked lock encrypted encrypt
    password passwords passwd pwd pass passphrase passcode pin staticrypt noindex nosearch norobots
    auth authenticated authentication login signin sso members staff admin admins employees gated
    paywall embargo embargoed expires expiry unpublish unpublished draft wip nda exclude excluded
    headless privat geheim vertraulich intern versteckt passwort kennwort entwurf prive confidentiel
    brouillon motdepasse privado oculto confidencial contrasena borrador privato riservato senha
    wachtwoord verborgen prywatny haslo
""")
#: "No" asks for privacy.
_OPENING = _set("""
    public publish published listed list visible index indexed indexable indexing search searchable
    sitemap robots crawl discoverable share shared live render anonymous
""")
#: Any value but "everyone" asks for privacy.
_AUDIENCE = _set("""
    visibility access acl audience audiences permission permissions roles groups users readers
    viewers allow allowed allowlist whitelist deny classification sensitivity confidentiality
    security sharing distribution tlp
""")
_STATUS = _set("status state stage mode scope type")
#: These change nothing in a name's meaning: `is_private`, `login_required`, `hide_from_search`.
_FILLER = _set("""
    is be page post site doc only required require requires needs use enable enabled from in to for
    by with on at until after date level control key code hash basic link engine engines google
    listing listings collections feed rss nav eleventy show include dg data user team
""")
_NEGATION = _set("no not non dont do never disable disabled disallow block skip")
#: To hide one of these is a matter of layout.
_LAYOUT = _set("toc navigation cover image header footer banner comments author title path tags")
_NO = _set("false no off 0 none null ~ never n nil")
_EVERYONE = _set("""
    public everyone everybody all any anyone anonymous open world external visible published
    unrestricted unclassified general normal default clear *
""")
_CLOSED_STATUS = _set("review pending unreleased unapproved personal")
_CLOSED_TAGS = _set("private confidential unlisted draft")
_NO_ROBOTS = re.compile(r"\bno[ _-]?(index|archive|snippet)\b|^(none|disallow)")
_FUTURE = {"publishdate", "publishat", "publishon", "publishafter", "pubdate"}


def _refuse_privacy(given: FrontMatter, also_honoured: Sequence[str]) -> None:
    honoured = {*PageSettings.model_fields, *also_honoured}
    for path, value in given.leaves():
        if path[0].lower() not in honoured and _asks_for_privacy(path, fold(value).strip()):
            # The value may be a password, so it is not repeated.
            raise Refusal(
                f"`{'.'.join(path)[:80]}` in the front matter asks for privacy that the site does "
                "not give: everyone who can open the site can find and read every page. Remove it "
                "to publish the page all the same, or write `draft: true` to keep the page back. "
                f"{hints.command('site mode', 'link')} can limit the whole site to those who have "
                "its link, and `access: staff` makes a single page a dashboard for all staff."
            )


def _asks_for_privacy(path: Sequence[str], value: str) -> bool:
    names = [_words(name) for name in path]
    if not value or any(name and set(name) <= _LAYOUT for name in names[:-1]):
        return False
    if _NO_ROBOTS.search(value) and (value not in _NO or "robots" in names[-1]):
        return True
    if "".join(names[-1]) in _FUTURE:
        return bool(re.match(r"\d{4}-", value)) and value[:10] > str(timezone.localdate())
    if names[-1] in (["tags"], ["tag"], ["labels"]):
        return value.lstrip("#") in _CLOSED_TAGS
    # The innermost setting that has a meaning decides, as `public` does in `access: {public: yes}`.
    runs = [names[start:] for start in range(len(names))] + [[name] for name in names[-2::-1]]
    verdicts = (_judge([word for name in run for word in name], value) for run in runs)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _judge(words: list[str], value: str) -> bool | None:
    """Whether a setting asks for privacy, or None if its name is about something else."""
    meant = {_corrected(word) for word in words} - _FILLER - _NEGATION
    if "".join(words) in _CLOSING:
        meant, words = {"".join(words)}, []
    if not meant or not meant <= _CLOSING | _OPENING | _AUDIENCE | _STATUS:
        return None
    is_no, is_negated = value in _NO, bool(_NEGATION.intersection(words))
    if meant & _CLOSING:
        return (is_no or value in _EVERYONE or value in _LAYOUT) == is_negated
    is_closed = bool(set(_words(value)) & (_CLOSING | _CLOSED_STATUS))
    if meant & _OPENING and not {"to", "with", "for"}.intersection(words):
        return is_no != is_negated or is_closed
    if meant <= _STATUS:
        return is_closed
    return value not in _EVERYONE


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def _corrected(word: str) -> str:
    often_mistyped = ("private", "password", "unlisted", "hidden", "visibility", "confidential")
    is_known = word in _CLOSING or word in _OPENING or word in _AUDIENCE
    return word if is_known else [*get_close_matches(word, often_mistyped, 1, 0.83), word][0]
