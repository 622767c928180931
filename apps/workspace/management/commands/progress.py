from django_typer.management import command

from apps.agent import audit
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, show
from apps.workspace import files, notes


class Command(BulkheadCommand):
    help = "Read and add to the workspace's log of what has been done."

    @command()
    def add(self, text: str, json: Json = False) -> None:
        """Append a line. Example: bulkhead progress add 'Checked the totals with Ana.'"""
        by, done = self.begin(), f"Added to {files.PROGRESS_FILE}."
        with audit.command(by, "add_progress", note=text) as outcome:
            notes.add_progress(text, by=by)
            outcome(done)
        show({"added": text}, json, done)

    @command("show")
    def show_progress(self, json: Json = False) -> None:
        """Print the latest lines. Example: bulkhead progress show"""
        text = notes.read_progress(by=self.begin())
        show({"text": text}, json, text.rstrip() or "Nothing has been done yet.")
