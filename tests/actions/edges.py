"""Reads from the source which actions there are, and which edges call each."""

import ast
import inspect
import pkgutil
import re
from functools import cache

from apps.core.actors import AGENT
from tests.installation import ROOT

#: The modules of each edge, by their paths.
EDGES = {
    "console": r"views(/|\.py)|/(admin|forms|cards|login)\.py",
    "command": r"/management/commands/|/terminal\.py",
    "mcp": r"/tools(/|\.py)",
    "api": r"^apps/(?!system/)\w+/api(/|\.py)",
}


@cache
def modules():
    paths = sorted((ROOT / "apps").rglob("*.py"))
    return {path.relative_to(ROOT): ast.parse(path.read_text()) for path in paths}


def dotted(path):
    return ".".join(path.with_suffix("").parts).removesuffix(".__init__")


def functions(tree, decorator):
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
        and any(re.match(decorator, ast.unparse(each)) for each in node.decorator_list)
    ]


@cache
def actions():
    """Each action, with its app."""
    return {
        pkgutil.resolve_name(f"{dotted(path)}:{node.name}"): path.parts[1]
        for path, tree in modules().items()
        for node in functions(tree, r"action\(")
    }


def is_open_to_the_agent(action):
    rights = inspect.getclosurevars(action).nonlocals
    return rights["agent"] and AGENT.has(rights["role"])


def actions_used(node, tree):
    """By `node`, and by the functions of its module that it names."""
    imported = {
        alias.asname or alias.name: f"{each.module}.{alias.name}"
        for each in ast.walk(tree)
        if isinstance(each, ast.ImportFrom) and each.module.startswith("apps.")
        for alias in each.names
    }
    local = {each.name: each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef)}
    names, waiting = set(), [node]
    while waiting:
        for each in ast.walk(waiting.pop()):
            if isinstance(each, ast.Name | ast.Attribute):
                names.add(name := ast.unparse(each))
                if helper := local.pop(name.removeprefix("self."), None):
                    waiting.append(helper)
    wanted = {action.__name__ for action in actions()}
    found = (
        _resolve(imported[first] + dot + rest)
        for first, dot, rest in (name.partition(".") for name in names)
        if first in imported and (imported[first] + dot + rest).rpartition(".")[2] in wanted
    )
    return {each for each in found if inspect.isfunction(each) and each in actions()}


def _resolve(name):
    try:
        return pkgutil.resolve_name(name)
    except (AttributeError, ValueError):  # A local variable has the name of an import.
        return None


def modules_of(edge):
    return {path: tree for path, tree in modules().items() if re.search(EDGES[edge], str(path))}


@cache
def offered_by(edge):
    return {action for tree in modules_of(edge).values() for action in actions_used(tree, tree)}
