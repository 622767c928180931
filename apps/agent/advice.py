"""Telling an MCP client the way out of a refusal, in terms of the tools that it has."""

import re
from collections.abc import Collection

from apps.connectors.paging import Paging
from apps.core.errors import Refusal
from apps.core.hints import Hints
from apps.core.jsonable import dumps
from apps.tables.connections import QueryFailed

PUBLISHING = (
    "The public site cannot read internal tables, and no grant or setting changes that. To show "
    "data there, write a page with a `sql report` block and submit it with `submit_page`. An "
    "admin then approves that copy."
)
DECIDING = (
    "The agent may not decide on requests. Give the user the request's link: an admin or owner "
    "approves it in the Console's inbox. `list_requests` shows how it stands."
)
NAMING = "Internal tables are named APP.NAME, and `describe` lists them."

#: The commands whose job each tool does.
COMMANDS = {
    "apply_schema": ["app apply"],
    "ask_for_secret": ["secret request"],
    "ask_to_see": ["table reveal"],
    "call_connector": ["connector call"],
    "change_page": ["page refresh", "page rollback"],
    "change_table": ["table alter", "table drop", "table restore"],
    "describe": ["table list", "table describe"],
    "diff": ["diff"],
    "import_file": ["table import"],
    "label_column": ["table label"],
    "list_changes": ["changes", "table trash"],
    "list_connectors": ["connector list", "connector show"],
    "list_pages": ["page history", "page list", "page source"],
    "list_requests": ["requests list", "requests show"],
    "new_app": ["app new"],
    "propose_cleanup": ["cleanup add"],
    "propose_sync": ["sync add", "sync change"],
    "query": ["sql", "analytics sql"],
    "register_download": ["download add"],
    "remember": ["memory add"],
    "rewind": ["rewind"],
    "submit_code": ["app deploy", "job submit"],
    "submit_page": ["page submit"],
    "undo": ["undo"],
}
#: A command takes these as NAME=VALUE, and a tool as an object.
_OBJECTS = {"rename", "type", "types"}
_TOOL_OF = {command: tool for tool, commands in COMMANDS.items() for command in commands}
_COMMAND_OR_FLAG = re.compile(r"(the operator's )?(?:`bulkhead ([^`]+)`|(?<![^\s(])--([a-z-]+))")

_BY_CODE = {
    "outdated": "Look at it again before you repeat the call.",
    "overloaded": "Nothing is wrong with the call itself.",
    "undefined_table": NAMING,
}
#: By a word in the name of a tool that does not exist.
_BY_WORD = {
    ("approv", "reject", "decide"): DECIDING,
    ("propos",): "To propose a change of tables, call `write` with `propose`.",
    ("trash", "histor"): "`list_changes` lists the changes and the trash, and `diff` shows one.",
    ("refresh", "roll"): "`change_page` does that for a page, and `undo` for tables.",
    ("check", "lint", "valid"): "`submit_page` and `submit_code` take `check`.",
    ("publi", "expose", "grant", "share"): PUBLISHING,
}


class ToolHints(Hints):
    def __init__(self, parameters: Collection[str]) -> None:
        self.parameters = parameters

    def option(self, name: str, value: object = None) -> str:
        name = name.replace("-", "_")
        if name in _OBJECTS and "=" in str(value):
            key, _, choice = str(value).rpartition("=")
            value = dumps({key: choice})
        # An option that is repeated on the command line is one parameter, in the plural.
        for parameter in (name, f"{name}s"):
            if parameter in self.parameters:
                return f"`{parameter}`" if value is None else f"`{parameter}: {value}`"
        if "paging" in self.parameters and name in Paging.model_fields:
            return f"`paging.{name}`" if value is None else f"`paging.{name}: {value}`"
        if name == "write":
            return "the tool `write`"
        return f"the operator's {super().option(name, value)} (ask the user)"

    def command(self, name: str, *arguments: object) -> str:
        if name in _TOOL_OF:
            return f"`{_TOOL_OF[name]}`"
        return f"the operator's {super().command(name, *arguments)} (ask the user)"


def reworded(message: str, parameters: Collection[str] = ()) -> str:
    """For what the Console has worded, which stores its messages in the command line's terms."""
    hints = ToolHints(parameters)

    def reword(found: re.Match[str]) -> str:
        is_reworded, command, flag = found.groups()
        if is_reworded:
            return found[0]
        if flag:
            return hint if (hint := hints.option(flag)).startswith("`") else found[0]
        names = (" ".join(command.split()[:count]) for count in (2, 1))
        return hints.command(next((name for name in names if name in _TOOL_OF), command))

    return _COMMAND_OR_FLAG.sub(reword, message)


def for_refusal(refusal: Refusal, sql: str) -> str:
    """What to add to the message, if anything. `sql` is what the call asked to run."""
    if refusal.facts.get("constraint") == "grants_follow_labels":
        return PUBLISHING
    # These errors name no table in their diagnostics, only the C function that raised them.
    source = (isinstance(refusal, QueryFailed) and refusal.error.diag.source_function) or ""
    if refusal.code == "insufficient_privilege" and source == "aclcheck_error":
        return DECIDING if "approvals_request" in sql.lower() else NAMING
    if refusal.code == "feature_not_supported" and source.startswith("RangeVarGet"):
        return PUBLISHING  # The statement names another database.
    return _BY_CODE.get(refusal.code, "")


def for_unknown_tool(name: str, known: Collection[str]) -> str:
    ways = (way for words, way in _BY_WORD.items() if any(word in name.lower() for word in words))
    way = next(ways, f"The tools are {', '.join(known)}.")
    return f"There is no tool {name[:100]!r}. {way}"
