"""The process behind /mcp: python -m apps.agent.http_server LISTENER CONNECTION

The agent service starts it for a request (apps/workspace/socket_activation.py), and it leaves once
it is idle, so an installation that no remote agent is using pays no memory for it.
"""

import asyncio
import socket
import sys
import time

import django
import uvicorn
from starlette.types import ASGIApp

IDLE_SECONDS = 300


class OnDemandServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, first: socket.socket, idle_seconds: float) -> None:
        super().__init__(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
        self.first, self.idle_seconds = first, idle_seconds
        self._requests, self._used_at = 0, time.monotonic()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Also serve the connection that it was started for."""
        await super().startup(sockets)
        protocol = self.config.http_protocol_class(  # type: ignore[call-arg]
            config=self.config, server_state=self.server_state, app_state=self.lifespan.state
        )
        await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, self.first)

    async def on_tick(self, counter: int) -> bool:
        state = self.server_state
        if state.tasks or state.total_requests != self._requests:
            self._requests, self._used_at = state.total_requests, time.monotonic()
        if time.monotonic() - self._used_at < self.idle_seconds or state.connections:
            return await super().on_tick(counter)
        # Later connections wait in the socket's queue. One that was just accepted is still ours,
        # and uvicorn's own shutdown would close it unread.
        for server in self.servers:
            for listener in server.sockets:
                asyncio.get_running_loop().remove_reader(listener.fileno())
        await asyncio.sleep(0.1)
        while state.connections and not self.should_exit:
            await asyncio.sleep(0.1)
        return True


def main(listener: str, connection: str) -> None:
    django.setup()
    from apps.agent.remote import application

    first = socket.socket(fileno=int(connection))
    OnDemandServer(application(), first, IDLE_SECONDS).run([socket.socket(fileno=int(listener))])


if __name__ == "__main__":
    main(*sys.argv[1:])
