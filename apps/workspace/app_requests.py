"""The request to deploy a code app."""

import ast
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from apps.console.approvals import kinds
from apps.console.approvals.models import Request
from apps.core.actors import SCHEDULER, Actor
from apps.core.errors import Refusal
from apps.publishing import publications, visibility
from apps.publishing.diffs import Difference
from apps.publishing.gate import search
from apps.publishing.gate.survey import Survey
from apps.stack.privileges import declared
from apps.tables import schema_files, undo
from apps.workspace import reviews
from apps.workspace.code_apps import declaring, deploying
from apps.workspace.code_apps.releases import SCHEMA, Bundle, Release
from apps.workspace.models import App


class Deployment(BaseModel, frozen=True):
    release: Release
    #: The files that run under that name now.
    before: dict[str, str]
    #: What a Console app's schema.sql will do.
    plan: schema_files.SchemaPlan | None = None
    #: What a site app's files hold that must not go out.
    leaks: list[search.Finding] = []

    @property
    def differences(self) -> list[Difference]:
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
        _require_python(source)
        before = deploying.release_of(running).files if running else {}
        if manifest.surface == "site":
            release = declaring.release_of(source, manifest)
            leaks = search.search(source.files, Survey.take())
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
            leaks = search.search(release.files, Survey.take())
            if search.finds_more(leaks, details.leaks):
                raise Refusal(
                    f"The search now finds more in {release.name} than was shown. Ask again."
                )
        if details.plan:
            change = schema_files.apply_schema(details.plan, release.files[SCHEMA], by=by)
        try:
            app = deploying.deploy(release, request, by=by)
        except Refusal:
            if change:
                with suppress(Refusal):
                    undo.undo(change, by=by)
            raise
        if deploying.is_switched_off(app):
            return f"Deployed {app.name}. {publications.SITE_IS_OFF}"
        return f"Deployed {app.name}: {deploying.address(app)}"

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


def _require_python(bundle: Bundle) -> None:
    """Parsing runs nothing, and spares an admin a review that could only fail."""
    for path, text in bundle.files.items():
        try:
            if path.endswith(".py"):
                ast.parse(text, path)
        except SyntaxError as error:
            raise Refusal(f"{path}, line {error.lineno}: {error.msg}.") from None
        except (RecursionError, MemoryError):
            raise Refusal(f"{path} is nested too deeply to be read.") from None
