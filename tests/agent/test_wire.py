import json
import re

import anyio
import pytest

from apps.agent import activity, server, wire
from apps.tables.tools.writes import Changed
from apps.workspace import briefing

MAX_TOKENS = 4_000
#: It cuts finer than GPT-2's and SmolLM2's tokenizers do. docs/mcp.md has their counts.
TOKEN = re.compile(r" ?[A-Za-z][a-z]{0,6}| ?[^\sA-Za-z\d]{1,3}|\S")


@pytest.fixture(scope="module")
def tools():
    listed = anyio.run(server.ToolServer().list_tools)
    return [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in listed]


def test_the_tool_list_stays_within_its_budget(tools):
    sent = json.dumps({"tools": tools}, separators=(",", ":"))
    assert len(TOKEN.findall(sent)) < MAX_TOKENS
    assert len(sent) / 4 < MAX_TOKENS


def test_every_parameter_is_listed_with_its_type(tools):
    parameters = server.ToolServer().parameters
    for tool in tools:
        properties = tool["inputSchema"]["properties"]
        assert list(properties) == parameters[tool["name"]]
        assert all(each.keys() & {"type", "anyOf"} for each in properties.values()), tool
        assert tool["name"] in activity.TITLES
    [secret] = [tool for tool in tools if tool["name"] == "ask_for_secret"]
    assert "oauth2" in secret["inputSchema"]["properties"]["type"]["enum"]


def test_the_instructions_are_not_cut_by_claude_code():
    assert "Call `briefing`" in briefing.instructions()
    assert len(briefing.instructions().encode()) < 2_000


def test_a_result_has_no_padding_and_is_the_same_in_both_forms():
    reply = wire.reply(Changed(summary="Née.", change=None, briefing="Rules."))
    assert reply.content[0].text == '{"briefing":"Rules.","summary":"Née.","change":null}'
    assert reply.structured_content == json.loads(reply.content[0].text)
