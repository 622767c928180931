from django_typer.management import command

from apps.agent import audit
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, show, warn
from apps.workspace import notes


class Command(BulkheadCommand):
    help = "Read and add to what the agent is told at the start of every conversation."

    @command()
    def add(self, text: str, json: Json = False) -> None:
        """Append a note. Example: bulkhead memory add 'Our year starts in April.'"""
        by = self.begin()
        with audit.command(by, "remember", note=text) as outcome:
            warn(*filter(None, [notes.add_memory(text, by=by)]))
            outcome("Remembered.")
        show(json and notes.read_memory(by=by), json, "Remembered.")

    @command("show")
    def show_memory(self, json: Json = False) -> None:
        """Print the memory. Example: bulkhead memory show"""
        found = notes.read_memory(by=self.begin())
        warn(*filter(None, [found.suggestion]))
        show(found, json, found.text.rstrip() or "The memory is empty.")
