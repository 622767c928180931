"""Stopping a site app whose files, such as its rows, hold values that have become confidential."""

from collections.abc import Collection

from apps.core.errors import Refusal
from apps.publishing import closed_columns, takedowns
from apps.publishing.closed_columns import Labels
from apps.tables.rises import RaisedColumn
from apps.workspace.code_apps import deploying
from apps.workspace.models import App


def after_rises(raised: Collection[RaisedColumn]) -> list[str]:
    running = list(App.objects.filter(surface="site", fault=""))
    secret = takedowns.newly_secret(Labels.load(), raised) if running else []
    suspects = {app.name: takedowns.could_have_copied(secret, app.approved_at) for app in running}
    if not any(suspects.values()):
        return []
    files = {app.name: deploying.release_of(app).files for app in running}
    found, gaps = takedowns.values_in(files, suspects)
    notes = [f"Check the site's apps yourself. {gap}" for gap in gaps]
    for name, columns in found.items():
        why = (
            f"{closed_columns.describe(columns, 'became')}, and the app's files hold values from "
            f"there. `bulkhead app deploy {name}` asks for it again."
        )
        try:
            deploying.stop(name, why)
            notes.append(f"The site app {name} is stopped: {why}")
        except Refusal as refusal:
            notes.append(f"The site app {name} has yet to stop. {refusal} {why}")
    return notes
