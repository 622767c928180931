"""The service's ASGI application."""

from typing import Any

from apps.core.home import Home
from apps.system.api.wire import ACTOR_HEADER, Declined, Surface
from apps.system.audit.writer import AuditLog
from apps.system.callers import Caller
from apps.system.desk import Desk
from apps.system.exchange import Exchange, Receive, Send
from apps.system.proxy import calls
from apps.system.proxy.routes import Routes


class Application:
    def __init__(self, home: Home) -> None:
        self._surfaces = {str(surface.socket(home)): surface for surface in Surface}
        self.log = AuditLog(home)
        self._routes = Routes(self.log)

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        exchange = Exchange(scope, receive, send)
        if exchange.path == "/-/health":
            await exchange.reply(200, [], b"ok")
            return
        # The kernel's name for the socket that took the connection.
        surface = self._surfaces[scope["server"][0]]
        try:
            caller = Caller.on(surface, exchange.header(ACTOR_HEADER))
        except Declined as declined:
            await exchange.decline(declined)
            return
        handler = calls.Call if exchange.path.startswith(calls.PREFIX) else Desk
        await handler(exchange, caller, self._routes, self.log).answer()
