"""Each app's file in gaps/ lists its actions, with the reason for each edge that lacks one.

    [actions]
    pause_policy = {}
    list_policies = { console = "Its ModelAdmin lists them." }

    [commands]
    up = "Why this command's function calls no action."

What the agent may not do needs no reason for having no MCP tool. The API offers a chosen few, so
no action needs a reason for having no route.
"""

import ast
import inspect
import tomllib
from pathlib import Path
from typing import Any, get_origin

import pytest

from apps.agent import server
from apps.core.actions import input_model
from tests.actions import edges
from tests.walk.addresses import operations

GAPS = {
    file.stem: tomllib.loads(file.read_text())
    for file in sorted(Path(__file__).with_name("gaps").glob("*.toml"))
}


def actions_of(app):
    return [action for action, owner in edges.actions().items() if owner == app]


def test_every_app_with_actions_has_its_list():
    assert set(edges.actions().values()) <= set(GAPS)


@pytest.mark.parametrize("app", GAPS)
def test_every_edge_offers_every_action_or_says_why_not(app):
    found = {}
    for action in actions_of(app):
        assert action.__name__ not in found, "Two actions have one name."
        due = ["console", "command", *["mcp"] * edges.is_open_to_the_agent(action)]
        found[action.__name__] = {edge for edge in due if action not in edges.offered_by(edge)}
    listed = GAPS[app].get("actions", {})
    assert found == {name: {e for e, why in gaps.items() if why} for name, gaps in listed.items()}


@pytest.mark.parametrize("app", GAPS)
def test_every_command_calls_an_action_or_says_why_not(app):
    without = set()
    for path, tree in edges.modules_of("command").items():
        if path.parts[1] == app:
            handlers = [each for each in ast.walk(tree) if getattr(each, "name", "") == "handle"]
            for node in [*edges.functions(tree, r"(\w+\.)?command\("), *handlers]:
                if not edges.actions_used(node, tree):
                    without.add(path.stem if node.name == "handle" else node.name)
    assert without == set(GAPS[app].get("commands", {}))


@pytest.mark.parametrize("app", GAPS)
def test_every_action_has_a_typed_input_and_result(app):
    for action in actions_of(app):
        signature = inspect.signature(action)
        assert signature.parameters["by"].kind is inspect.Parameter.KEYWORD_ONLY, action
        assert input_model(action.__wrapped__).model_json_schema()["type"] == "object"
        result = signature.return_annotation
        assert (get_origin(result) or result) not in {Any, dict, tuple}, action


def test_every_tool_calls_an_action():
    tools = {
        node.name: edges.actions_used(node, tree)
        for tree in edges.modules_of("mcp").values()
        for node in edges.functions(tree, r"toolkit\.")
    }
    assert set(tools) == {tool.__name__ for tool in server.offered()}
    assert [name for name, used in tools.items() if not used] == []


def test_every_route_calls_an_action():
    routes = {
        node.name: edges.actions_used(node, tree)
        for tree in edges.modules_of("api").values()
        for node in edges.functions(tree, r"router\.")
    }
    assert set(routes) == {each.view_func.__name__ for _, each in operations()}
    assert {name for name, used in routes.items() if not used} == {"openapi", "who_am_i"}
