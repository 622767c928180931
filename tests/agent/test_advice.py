import pytest

from apps.agent import advice, server
from apps.core import hints
from config import commands


@pytest.mark.parametrize(
    ("hint", "words"),
    [
        (lambda: hints.option("date_order", "dmy"), "`date_order: dmy`"),
        (lambda: hints.option("type"), "`types`"),
        (lambda: hints.option("types", "zip=text"), '`types: {"zip": "text"}`'),
        (lambda: hints.option("write"), "the tool `write`"),
        (lambda: hints.option("timeout"), "the operator's --timeout (ask the user)"),
        (lambda: hints.command("table reveal", "a.b.c"), "`ask_to_see`"),
        (lambda: hints.command("approve", 3), "the operator's `bulkhead approve 3` (ask the user)"),
    ],
)
def test_a_hint_names_a_parameter_a_tool_or_whom_to_ask(hint, words):
    with hints.using(advice.ToolHints(["date_order", "types"])):
        assert hint() == words


@pytest.mark.filterwarnings("ignore:In Typer:DeprecationWarning")
def test_the_hints_name_only_tools_and_commands_that_exist():
    known = {" ".join(each.words) for each in commands.walk(commands.top_level())}
    assert set(advice.COMMANDS) <= {tool.__name__ for tool in server.offered()}
    assert {name for names in advice.COMMANDS.values() for name in names} <= known


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        ("See `bulkhead page history revenue`.", "See `list_pages`."),
        ("Try `bulkhead undo 4`.", "Try `undo`."),
        ("See `bulkhead logs`.", "See the operator's `bulkhead logs` (ask the user)."),
        ("Give --date-order dmy (--next).", "Give `date_order` dmy (`paging.next`)."),
        ("SELECT 1 --note", "SELECT 1 --note"),
    ],
)
def test_what_the_console_worded_names_tools(stored, words):
    assert advice.reworded(stored, ["date_order", "paging"]) == words
    assert advice.reworded(words, ["date_order", "paging"]) == words
