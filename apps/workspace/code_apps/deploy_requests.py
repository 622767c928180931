"""From an app's folder in the workspace to the request to deploy it."""

import os
import re
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any

import psycopg
from django.conf import settings
from pydantic import BaseModel, ValidationError

from apps.console.approvals import checks, kinds, workflow
from apps.console.approvals.models import Request
from apps.core import hints, postgres
from apps.core.actions import action
from apps.core.actors import SCHEDULER, Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.core.surfaces import Role
from apps.publishing import publications, visibility
from apps.publishing.diffs import TextDiff
from apps.publishing.gate import search
from apps.publishing.gate.denials import SchemaSnapshot
from apps.stack.privileges import declared
from apps.tables import connections, schema_files, undo
from apps.tables.connections import ScriptRunner
from apps.workspace import files, reviews
from apps.workspace.code_apps import deployment, releases, site_tables
from apps.workspace.code_apps.releases import (
    SCHEMA,
    SQL_NAME,
    USE_A_PAGE,
    AppManifest,
    Bundle,
    Release,
    SiteColumn,
    SiteTable,
    Surface,
)
from apps.workspace.models import App
from apps.workspace.service import as_agent
from config import paths

SCAFFOLD = paths.TEMPLATES / "workspace" / "scaffold"
#: Where each file of the scaffold goes, if not under its own name.
PLACES = {"index.html": "templates/index.html", "app.css": "static/app.css"}

SECONDS = 20
PLAIN = (
    "A site app's table has plain columns, a primary key, NOT NULL and simple defaults. Use a uuid "
    "as the key, and see docs/code-apps.md."
)
OWN_TABLES = (
    f"A site app's {SCHEMA} cannot use internal tables, and names its own with no schema. "
    f"{USE_A_PAGE}"
)
_TOUCHED_APPS = """
    SELECT FROM pg_catalog.pg_locks JOIN pg_catalog.pg_class c ON c.oid = relation
    JOIN bulkhead.relation ON relid = c.oid WHERE pid = pg_catalog.pg_backend_pid()
"""


@action("start an app", role=StaffRole.MEMBER)
def new_app(name: str, surface: Surface, *, by: Actor) -> list[str]:
    """Return the paths of the scaffold's files."""
    values = {"name": name, "title": name.replace("_", " ").capitalize()}
    made = {"__init__.py": ""}
    for source in (*(SCAFFOLD / "common").iterdir(), *(SCAFFOLD / surface).iterdir()):
        file = source.name.removesuffix("-tpl")
        made[PLACES.get(file, file)] = Template(source.read_text()).substitute(values)
    _write_app(name, made)
    return sorted(made)


@action("ask to deploy an app", role=StaffRole.MEMBER)
def submit_app(name: str, wait: float = workflow.PATIENCE, *, by: Actor) -> Request:
    return workflow.ask(DEPLOY, read_app(name), by=by, wait=wait)


@action("check an app", role=StaffRole.MEMBER)
def check_app(name: str, wait: float = workflow.PATIENCE, *, by: Actor) -> checks.Verdict:
    """Its schema is tried and rolled back. Its code is read, and not run."""
    return checks.run(DEPLOY, read_app(name), by=by, wait=wait)


@as_agent
def _write_app(name: str, texts: dict[str, str]) -> None:
    folder = _folder(name)
    if folder.exists():
        taken = f"apps/{name} exists already. Choose another name, such as {name}_tools."
        raise Refusal(taken, field="name")
    for path, text in texts.items():
        files.write(folder / path, text)


@as_agent
def read_app(name: str) -> Bundle:
    folder = _folder(name)
    if not folder.is_dir():
        start = hints.command("app new")
        raise NotFound(f"There is no apps/{name} in the workspace. Start with {start}.")
    found: dict[str, str] = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = filter(_is_source, folders)
        for path in (Path(parent, each) for each in (*folders, *filter(_is_source, names))):
            if path.is_symlink():
                raise Refusal(f"{path} is a symbolic link. Put a copy in its place.")
            if not path.is_dir():
                text = files.read(path, max_bytes=releases.MAX_CHARACTERS)
                found[path.relative_to(folder).as_posix()] = text
                releases.require_size(len(found), sum(map(len, found.values())))
    return Bundle(name=name, files=dict(sorted(found.items())))


def _folder(name: str) -> Path:
    return files.shared(f"apps/{releases.require_name(name)}")


def _is_source(name: str) -> bool:
    """Editors and Python leave files of their own behind."""
    return not (name.startswith(".") or name.endswith("~") or name == "__pycache__")


class Deployment(BaseModel, frozen=True):
    release: Release
    #: The files that run under that name now.
    before: dict[str, str]
    #: What a Console app's schema.sql will do.
    plan: schema_files.SchemaPlan | None = None
    #: What a site app's files hold that must not go out.
    leaks: list[search.PageFinding] = []

    @property
    def differences(self) -> list[TextDiff]:
        return reviews.differences(self.before, self.release.files)

    @property
    def grants(self) -> list[tuple[str, str]]:
        """What each role gets on a site app's tables, from the table that provisioning applies."""
        roles = declared.table().databases[self.release.manifest.database]
        held = {role: rights.tables.get("app_*.*") for role, rights in roles.items()}
        return [(role, ", ".join(privileges)) for role, privileges in held.items() if privileges]


class AppKind(kinds.RequestKind[Bundle, Deployment]):
    name, noun = "app", "Code app"
    source_model, details_model = Bundle, Deployment
    template = "workspace/review_app.html"

    def prepare(self, source: Bundle) -> kinds.Proposal[Deployment]:
        manifest, running = source.read_manifest(), App.objects.filter(name=source.name).first()
        if running and running.surface != manifest.surface:
            raise Refusal(f"{source.name} is a {running.surface} app. Give the new one a new name.")
        reviews.require_python(source.files)
        before = deployment.release_of(running).files if running else {}
        if manifest.surface == "site":
            release = declared_release(source, manifest)
            leaks = search.search(source.files, SchemaSnapshot.take())
            details = Deployment(release=release, before=before, leaks=leaks)
        else:
            release = Release(**dict(source), manifest=manifest)
            details = Deployment(release=release, before=before, plan=_plan(release, SCHEDULER))
        where = "on the public site" if manifest.surface == "site" else "for staff"
        return kinds.Proposal(
            title=f"Deploy {source.name} {where}: {manifest.title}",
            subject=f"app:{source.name}",
            details=details,
            findings=[*reviews.findings(source.files), *(leak.message for leak in details.leaks)],
        )

    def why_withheld(self, details: Deployment, request: Request, *, by: Actor) -> str:
        before = {f"{path} as it was": text for path, text in details.before.items()}
        return visibility.why_text_is_withheld(before, by=by) or visibility.why_text_is_withheld(
            details.release.files, by=by, author=request.asked_by
        )

    def apply(self, details: Deployment, request: Request, *, by: Actor) -> str:
        release, change = details.release, None
        if release.manifest.surface == "site":
            leaks = search.search(release.files, SchemaSnapshot.take())
            if search.finds_more(leaks, details.leaks):
                raise Refusal(
                    f"The search now finds more in {release.name} than was shown. Ask again.",
                    code=deployment.NOT_DEPLOYED,
                )
        if details.plan:
            change = schema_files.apply_schema(details.plan, release.files[SCHEMA], by=by)
        try:
            app = deployment.deploy(release, request, by=by)
        except Refusal:
            if change:
                with suppress(Refusal):
                    undo.undo(change, by=by)
            raise
        if app.surface == "site" and (note := publications.site_off_note()):
            return f"Deployed {app.name}. {note}"
        return f"Deployed {app.name}: {deployment.address(app)}"

    def describe_failure(self, refusal: Refusal) -> str:
        if refusal.code == deployment.NOT_DEPLOYED:
            return str(refusal.facts.get("for_asker", refusal))
        return ""

    def describe(self, details: Deployment) -> str:
        release, manifest = details.release, details.release.manifest
        who = "the site, for visitors" if manifest.surface == "site" else "the agent, for staff"
        lines = [f"It runs as {who}, on {manifest.database}."]
        for table in release.tables:
            columns = ", ".join(f"{column.name} {column.definition}" for column in table.columns)
            lines += ["", f"{release.schema_name}.{table.name} ({columns})"]
            lines += [f"  {role}: {privileges}" for role, privileges in details.grants]
        if details.plan:
            lines += ["", details.plan.diff, *details.plan.writes]
            lines += [f"{table} loses data, and is copied first" for table in details.plan.copied]
        return "\n".join([*lines, "", reviews.as_text(details.differences)])

    def evidence(self, details: Deployment) -> list[str]:
        return [*reviews.findings(details.release.files), *map(str, details.leaks)]

    def review(self, details: Deployment) -> dict[str, Any]:
        return {"manifest": details.release.manifest}


DEPLOY = AppKind()


def _plan(release: Release, by: Actor) -> schema_files.SchemaPlan | None:
    if not release.files.get(SCHEMA, "").strip():
        return None
    plan = schema_files.plan_schema(release.name, release.files[SCHEMA], by=by)
    return None if plan.is_empty else plan


def declared_release(bundle: Bundle, manifest: AppManifest) -> Release:
    """Read a site app's schema.sql as data, so that it never runs with the rights to make tables.

    PostgreSQL is the parser: the script runs as the masked writer, on temporary tables, and is
    rolled back. What it made is read from the catalog.
    """
    try:
        with connections.changing(
            SCHEDULER, f"Read {bundle.name}", seconds=SECONDS, masked=True
        ) as change:
            tables = _tables(change, bundle.files.get(SCHEMA, ""))
            release = Release(**dict(bundle), manifest=manifest, tables=tables)
            site_tables.fill(change.connection, release, schema="pg_temp")
            raise psycopg.Rollback
    except connections.QueryFailed as failure:
        is_denied = isinstance(failure.error, psycopg.errors.InsufficientPrivilege)
        raise Refusal(f"{SCHEMA}: {failure}" + f" {OWN_TABLES}" * is_denied) from failure
    with postgres.connect(settings.HOME, manifest.database, Role.CONSOLE) as connection:
        site_tables.require_fit(connection, release)
    return release


def _tables(change: connections.OpenChange, script: str) -> list[SiteTable]:
    connection = change.connection
    connection.execute("SET LOCAL search_path = pg_temp")
    ScriptRunner(change).run(script)
    if connection.execute(_TOUCHED_APPS).rowcount:
        raise Refusal(OWN_TABLES)
    return [_table(*each) for each in site_tables.in_schema(connection, "pg_temp").items()]


def _table(name: str, found: site_tables.CatalogRelation) -> SiteTable:
    if not found.is_plain:
        raise Refusal(f"{SCHEMA}: {name} is more than an empty table. {PLAIN}")
    if not re.fullmatch(SQL_NAME, name):
        raise Refusal(f"{SCHEMA}: name {name} with lower-case letters, digits and underscores.")
    if not found.columns:
        raise Refusal(f"{SCHEMA}: {name} has no columns. Give it one, or leave it out.")
    columns = [_column(name, facts) for facts in found.columns.values()]
    return SiteTable(name=name, key=found.key, columns=columns)


def _column(table: str, facts: dict[str, object]) -> SiteColumn:
    try:
        return SiteColumn.model_validate(facts)
    except ValidationError as error:
        part = error.errors()[0]["loc"][0]
        raise Refusal(
            f"{SCHEMA}: {table}.{facts['name']} cannot have the {part} {facts[str(part)]}. {PLAIN}"
        ) from None
