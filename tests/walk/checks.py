"""What the walks look at: the databases' contents, and a page's words."""

import re
from html import unescape

from psycopg import sql

from apps.core.surfaces import Database

#: What anyone may change by looking around, or by sending a form that does nothing.
OWN_STATE = ["django_session", "accounts_submission", "questions_pastquery"]

#: An option is in its place after the name of the operator's command, or in a line to be copied.
_COMMAND = re.compile(r"`bulkhead [^`]*`|<code>bulkhead .*?</code>|<pre [^>]*data-command>[^<]*")
_UNSEEN = re.compile(r"<(script|style)\b.*?</\1>|\{#.*?#\}|\{%.*?%\}|\{\{.*?\}\}", re.S)
_SHOWN_IN_TAG = re.compile(r'\b(?:placeholder|title|aria-label|value)="([^"]*)"')
_FLAG = r"(?<![\w-])--[a-z][a-z-]+"
_CRON = r"(?<!\S)(?=[^*\n]{0,20}\*)(?:[\d*][\d*/,-]* ){4}[\d*][\d*/,-]*(?!\S)"


def jargon(html):
    """The options of commands and the lines of cron that a reader would see."""
    html = _COMMAND.sub("", _UNSEEN.sub("", html))
    text = re.sub(r"<[^>]*>", lambda tag: " ".join(["", *_SHOWN_IN_TAG.findall(tag[0]), ""]), html)
    return re.findall(f"{_FLAG}|{_CRON}", unescape(text))


def contents(owner_of):
    """A hash of every table's rows, but for `OWN_STATE`."""
    hashes = set()
    tables = (
        "SELECT schemaname, tablename FROM pg_tables "
        "WHERE schemaname !~ '^(pg_|inform)' AND tablename <> ALL (%s)"
    )
    one = sql.SQL("SELECT {}, md5(string_agg(t::text, '' ORDER BY t::text)) FROM {} t")
    for database in (Database.CONSOLE, Database.SITE, Database.BRIDGE):
        owner = owner_of(database)
        names = owner.execute(tables, [OWN_STATE]).fetchall()
        every = (one.format(".".join(name), sql.Identifier(*name)) for name in names)
        hashes.update(owner.execute(sql.SQL(" UNION ALL ").join(every), prepare=False))
    return hashes
