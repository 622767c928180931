from django_typer.management import command

from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, show
from apps.workspace import file_masks, notes


class Command(BulkheadCommand):
    help = "Read and add to the workspace's log of what has been done."

    @command()
    def add(self, text: str, json: Json = False) -> None:
        """Append a line. Example: bulkhead progress add 'Checked the totals with Ana.'"""
        notes.append_progress(text, self.begin().name)
        show({"added": text}, json, f"Added to {notes.PROGRESS_FILE}.")

    @command("show")
    def show_progress(self, json: Json = False) -> None:
        """Print the latest lines. Example: bulkhead progress show"""
        by = self.begin()
        text = file_masks.hide(notes.stored_progress(), by=by)
        show({"text": text}, json, text.rstrip() or "Nothing has been done yet.")
