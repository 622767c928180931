"""Tools and results as they are sent. A model pays for every character of them."""

import json
from typing import Any

from mcp.types import CallToolResult, TextContent, Tool

from apps.agent import toolkit
from apps.agent.toolkit import ToolResult
from apps.workspace import briefing

#: Bounds and patterns are left out, since a refusal names the one that was broken.
_KEYWORDS = ("type", "enum", "description", "default", "required")


def listed(tool: Tool) -> Tool:
    """It has no output schema. That would double the list, and a model reads results without."""
    schema = _brief(tool.input_schema, tool.input_schema.get("$defs", {}))
    return tool.model_copy(update={"input_schema": schema})


def _brief(schema: dict[str, Any], named: dict[str, Any]) -> dict[str, Any]:
    """A parameter that may be null may be left out too, which says the same in fewer words."""
    kinds = [_brief(each, named) for each in schema.get("anyOf", ()) if each.get("type") != "null"]
    if "$ref" in schema:
        kinds = [_brief(named[schema["$ref"].rpartition("/")[2]] | {"description": ""}, named)]
    brief: dict[str, Any] = {"anyOf": kinds} if kinds[1:] else next(iter(kinds), {})
    brief |= {key: schema[key] for key in _KEYWORDS if schema.get(key)}
    if "items" in schema:
        brief["items"] = _brief(schema["items"], named)
    if "properties" in schema:
        brief["properties"] = {k: _brief(each, named) for k, each in schema["properties"].items()}
    return brief


def add_briefing(result: ToolResult) -> None:
    result.briefing = result.briefing or briefing_beside(as_text(result))


def briefing_beside(text: str) -> str:
    return briefing.due(toolkit.actor(), beside=len(text.encode(errors="replace")))


def as_text(result: ToolResult) -> str:
    return json.dumps(_document(result), ensure_ascii=False, separators=(",", ":"))


def reply(result: ToolResult) -> CallToolResult:
    """Each form has all of it: Claude Code shows its model only one, and pi only the other."""
    text = TextContent(type="text", text=as_text(result))
    return CallToolResult(content=[text], structured_content=_document(result))


def _document(result: ToolResult) -> dict[str, Any]:
    return result.model_dump(mode="json", by_alias=True, exclude_defaults=True)
