"""Writes docs/commands.md from the commands' own help: python -m tests.manual.reference"""

import os

import django

from tests.installation import ROOT

FILE = ROOT / "docs" / "commands.md"
INTRODUCTION = """\
# Command reference

`bulkhead COMMAND --help` explains each option. This page is made from that help, by
`python -m tests.manual.reference`.

- `BULKHEAD_HOME` names the installation. `bulkhead --as agent COMMAND` has only the agent's rights.
- `--json`, which is not repeated below, prints one JSON document and nothing else. Decimals, and
  integers past 2^53, are strings; dates are ISO 8601. Progress and warnings go to standard error.
- A refusal exits with a status other than 0, and prints one message on standard error.
- A command that asks first takes `--yes`. With no terminal and no `--yes`, it refuses.
"""


def render():
    from config import commands

    lines = [INTRODUCTION]
    for top in commands.top_level():
        lines += [f"## {top.words[0]}\n"]
        lines += [describe(entry) for entry in commands.walk([top]) if not entry.children]
    return "\n".join(lines)


def describe(entry):
    parameters = sorted(entry.parameters, key=lambda each: each.param_type_name)
    usage = [*entry.words, *(spell(each) for each in parameters if "--json" not in each.opts)]
    return f"`{' '.join(usage)}`\\\n{entry.summary}\n"


def spell(parameter):
    value = parameter.metavar or parameter.name.upper().strip("_")
    if parameter.param_type_name == "argument":
        text = value + "…" * (parameter.nargs != 1)
    elif parameter.is_flag:
        text = " | ".join([parameter.opts[0], *parameter.secondary_opts])
    else:
        text = f"{parameter.opts[0]} {value}"
    return text if parameter.required else f"[{text}]"


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings.owner"
    django.setup()
    FILE.write_text(render())
