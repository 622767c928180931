from dataclasses import replace

import pytest

from apps.core.actors import AGENT, Actor, StaffRole
from apps.core.surfaces import Account

ONLY_CRM = frozenset({"crm"})
MEMBER = Actor("max", StaffRole.MEMBER, apps=ONLY_CRM)
VIEWER = Actor("vera", StaffRole.VIEWER, apps=ONLY_CRM)
BOT = replace(AGENT, apps=ONLY_CRM)
#: In an open column of the other app, so that only the limit keeps it from anyone. No test may
#: name a table so: names are visible to all, and stay in the statistics once the table has gone.
MARKER = "pawpaw"
APPS = f"""
    CREATE SCHEMA hr;
    CREATE TABLE hr.trees (id serial PRIMARY KEY, kind text);
    INSERT INTO hr.trees (kind) VALUES ('{MARKER}'), ('{MARKER}');
    CREATE FUNCTION hr.first_kind() RETURNS text LANGUAGE sql AS 'SELECT min(kind) FROM hr.trees';
    CREATE TABLE crm.leads (id int PRIMARY KEY, stage text);
    INSERT INTO crm.leads VALUES (1, 'new'), (2, 'won'), (3, 'lost');
    CREATE TABLE hr.visits (lead int REFERENCES crm.leads ON DELETE CASCADE, kind text);
    CREATE TABLE hr.calls (lead int NOT NULL REFERENCES crm.leads ON DELETE SET NULL, kind text);
    INSERT INTO hr.visits VALUES (1, '{MARKER}');
    INSERT INTO hr.calls VALUES (2, '{MARKER}');
    CREATE VIEW crm.trees AS TABLE hr.trees;
    CREATE FUNCTION crm.first_kind() RETURNS text LANGUAGE sql SECURITY DEFINER
        AS 'SELECT min(kind) FROM hr.trees';
    ANALYZE hr.trees
"""


@pytest.fixture
def apps(run):
    """crm, and hr, which holds the marker. Each refers to the other, as an admin may have it."""
    run(APPS)


@pytest.fixture
def acting(apps, settings):
    """`acting(by)` logs in from now on as their own process would, and returns them."""

    def acting(by):
        settings.SURFACE = Account.AGENT if by.is_agent else Account.CONSOLE
        return by

    return acting
