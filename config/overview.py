"""`bulkhead --help`: our commands, a line each."""

import django

from config import commands

USAGE = """\
Usage: bulkhead [--as agent] COMMAND [OPTIONS]

BULKHEAD_HOME names the installation. `bulkhead COMMAND --help` explains a command.
"""


def print_overview() -> None:
    django.setup()
    print(USAGE)
    for entry in commands.top_level():
        print(f"  {entry.words[0]:<12} {entry.summary}")
