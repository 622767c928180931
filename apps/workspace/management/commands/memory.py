from django_typer.management import command

from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, show, warn
from apps.workspace import notes


class Command(BulkheadCommand):
    help = "Read and add to what the agent is told at the start of every conversation."

    @command()
    def add(self, text: str, json: Json = False) -> None:
        """Append a note. Example: bulkhead memory add 'Our year starts in April.'"""
        by = self.begin()
        added = notes.append_memory(text)
        _show(notes.read_memory(by) if json else added, json, "Remembered.")

    @command("show")
    def show_memory(self, json: Json = False) -> None:
        """Print the memory. Example: bulkhead memory show"""
        found = notes.read_memory(self.begin())
        _show(found, json, found.text.rstrip() or "The memory is empty.")


def _show(found: notes.Memory, as_json: bool, message: str) -> None:
    if found.suggestion:
        warn(found.suggestion)
    show(found, as_json, message)
