from django_typer.management import command

from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, show, warn
from apps.workspace import memory


class Command(BulkheadCommand):
    help = "Read and add to what the agent is told at the start of every conversation."

    @command()
    def add(self, text: str, json: Json = False) -> None:
        """Append a note. Example: bulkhead memory add 'Our year starts in April.'"""
        by = self.begin()
        added = memory.add(text)
        _show(memory.seen_by(by) if json else added, json, "Remembered.")

    @command("show")
    def show_memory(self, json: Json = False) -> None:
        """Print the memory. Example: bulkhead memory show"""
        found = memory.seen_by(self.begin())
        _show(found, json, found.text.rstrip() or "The memory is empty.")


def _show(found: memory.Memory, as_json: bool, message: str) -> None:
    if found.suggestion:
        warn(found.suggestion)
    show(found, as_json, message)
