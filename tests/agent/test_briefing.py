"""The rules and the memory reach a model, whatever its client cuts or leaves out."""

import json
import re
import subprocess

import pytest

from tests.agent.conftest import conversation
from tests.harness import real_pi
from tests.harness.provider import Provider
from tests.programs import need
from tests.workspace import desk

NOTES = [f'- Note {number}: café, "{"x" * 280}"\n' for number in range(100)]
LARGE = "SELECT repeat('x', 1000) FROM generate_series(1, 99)"
RULE = "Never split a change"


@pytest.fixture
def remember(stack):
    """`remember(text)` replaces the memory, as a person's editor would."""
    path = stack.home.workspace / ".memory.md"
    before = path.read_text() if path.exists() else ""
    yield lambda text: desk.put(stack.home, path.name, text)
    desk.put(stack.home, path.name, before)


def seen(agent, tool, **arguments):
    """As Claude Code shows a result, which is only its structured form, and cut as pi cuts."""
    result = agent.attempt(tool, **arguments)
    text = result.content[0].text
    if not result.is_error:
        text = json.dumps(result.structured_content, ensure_ascii=False, separators=(",", ":"))
    whole = text.encode()
    return (
        text if len(whole) < 20_000 else (whole[:10_000] + whole[-10_000:]).decode(errors="ignore")
    )


def numbers_in(text):
    return [int(number) for number in re.findall(r"- Note (\d+): café, \W+x{280}", text)]


def test_the_briefing_comes_once_then_as_the_memory_changes_and_when_asked(stack, remember):
    remember("- Our year starts in April.\n")
    with conversation(stack) as agent:
        first = seen(agent, "no_such_tool")
        assert first.startswith("There is no tool")
        assert all(told in first for told in (RULE, "You are `agent`", "starts in April"))
        assert "briefing" not in agent.do("query", sql="SELECT 1")

        remember("- Our year starts in April.\n- Prices are in euros.\n")
        added = agent.do("query", sql="SELECT 1")["briefing"]
        assert added == "(continued)\n- Prices are in euros.\n"
        remember("- Our year starts in May.\n")
        assert "starts in May" in seen(agent, "query", sql=LARGE)
        assert "briefing" not in agent.do("query", sql="SELECT 1")
        assert all(told in seen(agent, "briefing") for told in (RULE, "starts in May"))

        remember("".join(NOTES))
        assert len("".join(NOTES).encode()) > 30_000
        # A model that never asks for the rest gets it all the same.
        heard = [seen(agent, "query", sql=sql) for sql in (LARGE, "SELECT 1", "SELECT 1")]
        assert numbers_in("".join(heard)) == list(range(100))
        assert "briefing" not in agent.do("query", sql="SELECT 1")


def test_pi_gives_its_model_the_rules_and_all_of_a_full_memory(stack, remember, tmp_path):
    pi, provider = need("pi"), Provider()
    remember("".join(NOTES))

    def play(request):
        """Run a large query, and then ask for more of the briefing for as long as there is any."""
        last = request.body["messages"][-1]
        more = re.search(r"Call `briefing` with offset (\d+)", str(last["content"]))
        if last["role"] == "tool" and not more:
            return None
        name, arguments = (
            ("briefing", {"offset": int(more[1])}) if more else ("query", {"sql": LARGE})
        )
        function = {"name": f"mcp__bulkhead__{name}", "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": f"c{len(provider.requests)}", "function": function}
        choice = {"index": 0, "delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
        body = f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n"
        return 200, body.encode(), {"Content-Type": "text/event-stream"}

    provider.interfere = play
    model = {"baseUrl": provider.url, "api": "openai-completions", "apiKey": "none"}
    server = {"command": str(stack.home.root / "bin/bulkhead"), "args": ["mcp"], "cwd": "/"}
    (tmp_path / "agent").mkdir()
    for name, settings in {
        "models": {"providers": {"acme": model | {"models": [{"id": "small"}]}}},
        "mcp": {"mcpServers": {"bulkhead": server | {"exposure": "direct"}}},
    }.items():
        (tmp_path / f"agent/{name}.json").write_text(json.dumps(settings))
    environment = real_pi.environment(tmp_path) | {"TMPDIR": str(tmp_path)}
    options = ("--no-builtin-tools", "--no-context-files", "--model", "acme/small")
    try:
        subprocess.run(
            [pi, *options, "-p", "Go."],
            env=environment,
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            check=True,
            timeout=120,
        )
    finally:
        provider.stop()

    results = [m["content"] for m in provider.requests[-1].body["messages"] if m["role"] == "tool"]
    assert len(results[0]) < 25_000
    assert RULE in results[0]
    assert numbers_in("".join(results)) == list(range(100))
