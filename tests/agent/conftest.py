from contextlib import contextmanager

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


class Agent:
    """The SDK's own client, for tests that are not asynchronous."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def attempt(self, tool, **arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def do(self, tool, /, **arguments):
        result = self.attempt(tool, **arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content

    def refusal(self, tool, /, **arguments):
        result = self.attempt(tool, **arguments)
        assert result.is_error, result.structured_content
        return result.content[0].text


@contextmanager
def conversation(installation, **options):
    server = StdioServerParameters(
        command=str(installation.program), args=["mcp"], env=installation.environment, cwd="/"
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, **options)) as client,
    ):
        yield Agent(portal, client)


@contextmanager
def remote_conversation(installation, token, **options):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=120)
    server = streamable_http_client(f"{installation.console_url}/mcp", http_client=http)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(http),
        portal.wrap_async_context_manager(Client(server, **options)) as client,
    ):
        yield Agent(portal, client)


@pytest.fixture(scope="module")
def agent(stack):
    with conversation(stack) as connected:
        yield connected
