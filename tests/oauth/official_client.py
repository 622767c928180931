"""MCP's Python client: python official_client.py MCP_URL CALLBACK

It prints the address to open, reads the one that the browser ended at, and prints what came of a
call for which it had to refresh its token. Playwright's event loop keeps it out of the test.
"""

import asyncio
import json
import sys
from urllib.parse import parse_qsl, urlsplit

import httpx2
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata


class Storage:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


async def show(address):
    print(address, flush=True)


async def answer():
    return AuthorizationCodeResult(**dict(parse_qsl(urlsplit(input()).query)))


async def main(url, callback):
    storage, about = Storage(), OAuthClientMetadata(client_name="Python", redirect_uris=[callback])
    login = OAuthClientProvider(url, about, storage, show, answer)
    async with (
        httpx2.AsyncClient(auth=login, timeout=120) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        before, storage.tokens.access_token = storage.tokens.refresh_token, "expired"
        result = await client.call_tool("query", {"sql": "SELECT 6 * 7"})
    tokens = storage.tokens.model_dump()
    print(json.dumps({"before": before, "tokens": tokens, "text": result.content[0].text}))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
