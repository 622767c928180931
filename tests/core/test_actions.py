import ast
import pkgutil
import re
from typing import Annotated

import pytest
from pydantic import Field

from apps.console.hints import PAGES, ConsoleHints
from apps.console.navigation import SCREENS
from apps.core import hints
from apps.core.actions import action
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import InvalidInput, NotAllowed
from config import commands
from tests.actions import edges


@action("paint the wall", role=StaffRole.MEMBER, agent=False)
def paint(colour: str, coats: Annotated[int, Field(ge=1)] = 1, *, by: Actor) -> str:
    return colour * coats


def test_an_action_gets_checked_input_and_its_own_defaults():
    assert paint("red", by=OPERATOR) == "red"
    assert paint("red", coats="2", by=OPERATOR) == "redred"


def test_bad_input_is_refused_with_its_field():
    with pytest.raises(InvalidInput, match="coats: Input should be greater") as refused:
        paint("red", 0, by=OPERATOR)
    assert (refused.value.code, refused.value.field) == ("invalid", "coats")


@pytest.mark.parametrize("by", [AGENT, Actor("vera", StaffRole.VIEWER)])
def test_rights_are_checked_before_the_input(by):
    with pytest.raises(NotAllowed, match="paint the wall"):
        paint("red", 0, by=by)


def test_each_edge_words_a_way_out_for_itself():
    def advice():
        return [hints.option("last_line", 9), hints.command("table restore", "crm.leads")]

    with hints.using(ConsoleHints()):
        assert advice() == ["“Last line: 9”", "the screen “Trash”"]
    assert advice() == ["--last-line 9", "`bulkhead table restore crm.leads`"]


def test_hints_name_only_commands_and_pages_that_exist():
    source = "\n".join(map(ast.unparse, edges.modules().values()))
    named = set(re.findall(r"""hints\.command\(['"]([^'"]+)""", source)) | set(PAGES)
    assert named <= {" ".join(each.words) for each in commands.walk(commands.top_level())}
    assert set(PAGES.values()) <= {item.title for items in SCREENS.values() for item in items}


def test_every_line_of_a_hooks_module_names_a_hook_and_something_to_import():
    source = "\n".join(map(ast.unparse, edges.modules().values()))
    declared = set(re.findall(r"= Hook\[.*\]\('(\w+)'\)", source))
    listed = {
        (node.targets[0].id, path)
        for file, tree in edges.modules().items()
        if file.name == "hooks.py" and file.parts[1] != "core"
        for node in tree.body
        if isinstance(node, ast.Assign)
        for path in ast.literal_eval(node.value)
    }
    assert {name for name, path in listed if pkgutil.resolve_name(path)} == declared
