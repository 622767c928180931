from django.template.loader import render_to_string

from apps.core.commands import BulkheadCommand
from config import commands


class Command(BulkheadCommand):
    help = """Print the script that completes commands and options in bash and zsh.

    It holds all of the words, so pressing Tab starts no program. Save it again after an upgrade.
    For zsh, save it anywhere and source it in ~/.zshrc.

    Example: bulkhead completion > ~/.local/share/bash-completion/completions/bulkhead
    """

    def handle(self) -> None:
        top = commands.top_level()
        choices = {"": [*(entry.words[0] for entry in top), "--as", "--help", "--version"]}
        choices |= {" ".join(entry.words): _next_words(entry) for entry in commands.walk(top)}
        print(render_to_string("core/completion.sh", {"choices": choices.items()}), end="")


def _next_words(entry: commands.CommandInfo) -> list[str]:
    options = [name for each in entry.parameters for name in (*each.opts, *each.secondary_opts)]
    long_options = [name for name in options if name.startswith("--")]
    return [*(child.words[-1] for child in entry.children), *long_options, "--help"]
