"""`bulkhead --help`: our commands, a line each."""

import django
from django.core.management import get_commands, load_command_class

USAGE = """\
Usage: bulkhead [--as agent] COMMAND [OPTIONS]

BULKHEAD_HOME names the installation. `bulkhead COMMAND --help` explains a command.
"""


def print_overview() -> None:
    django.setup()
    summaries = {"pi": "Manage the files of the pi coding agent."}
    for name, app in get_commands().items():
        if app.startswith("apps."):
            summaries[name] = str(load_command_class(app, name).help).strip().splitlines()[0]
    print(USAGE)
    for name, summary in sorted(summaries.items()):
        print(f"  {name:<12} {summary}")
