"""The MCP server. Every call is recorded, and every refusal reaches the model in words."""

import inspect
import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from functools import wraps
from importlib.metadata import version
from types import ModuleType
from typing import Any

import anyio.to_thread
import psycopg
from django.db import Error, connections
from django.utils import timezone
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, InputRequiredResult, TextContent, Tool, ToolAnnotations
from pydantic import ValidationError

from apps.agent import advice, audit, toolkit, wire
from apps.agent.toolkit import Caller, ToolResult
from apps.core import hints
from apps.core.actors import AGENT, Actor, StaffRole
from apps.core.errors import InvalidInput, NotFound, Refusal
from apps.core.hooks import Hook
from apps.workspace import briefing, news

logger = logging.getLogger(__name__)

TOOLS = Hook[ModuleType]("TOOLS")
#: Where a refusal's code and field are, in the result's `_meta`.
REFUSAL = "bulkhead/refusal"


@dataclass
class ToolCall:
    tool: str
    arguments: dict[str, Any]
    client: str
    began: datetime = field(default_factory=timezone.now)
    refusal: Refusal | None = None
    #: What the model has yet to learn of its earlier requests.
    news: str = ""
    #: What a refusal has to carry of the briefing.
    briefing: str = ""

    def refuse(self, refusal: Refusal) -> None:
        self.refusal, self.briefing = refusal, wire.briefing_beside(str(refusal))
        self.finish(str(refusal), ok=False, request=refusal.facts.get("request"))

    def finish(self, outcome: str, **facts: Any) -> None:
        caller, session = toolkit.caller(), toolkit.conversation()
        facts |= {"by": caller.by.name, "session": session, "client": self.client}
        audit.record(self.tool, self.arguments, self.began, outcome, **facts)
        caller.requests.add(facts["request"])
        # Another conversation must not use up the news of what this one asked for.
        own = set() if caller.is_remote else caller.requests
        told = news.take(caller.by, lambda request: session if request in own else "mcp")
        self.news = "".join(f"\n\nTell the user: {advice.reworded(text)}" for text in told)
        connections.close_all()


_call: ContextVar[ToolCall] = ContextVar("call")


def offered() -> list[Callable[..., ToolResult]]:
    """`describe` comes first, since the model should start there."""
    found = (each for module in TOOLS for each in vars(module).values())
    tools = [each for each in found if hasattr(each, "tool_annotations")]
    return sorted(tools, key=lambda tool: tool.__name__ != "describe")


class ToolServer(MCPServer[None]):
    """For the agent on this machine. apps/agent/remote.py extends it for the others."""

    def __init__(self) -> None:
        super().__init__(
            "bulkhead",
            instructions=briefing.instructions(),
            version=version("bulkhead"),
            log_level=None,
            subscriptions=False,  # It would have nothing to tell.
        )
        self.readers: set[str] = set()
        self.parameters: dict[str, list[str]] = {}
        for tool in offered():
            annotations = ToolAnnotations(**vars(tool)["tool_annotations"])
            self.add_tool(
                _recorded(tool),
                description=" ".join(str(tool.__doc__).split()),
                annotations=annotations,
                structured_output=False,
            )
            self.parameters[tool.__name__] = list(inspect.signature(tool).parameters)
            if annotations.read_only_hint:
                self.readers.add(tool.__name__)

    def actor(self) -> Actor:
        return AGENT

    async def caller(self) -> Caller:
        return toolkit.local_caller()

    def turn(self) -> AbstractAsyncContextManager[None]:
        """Held while a tool runs."""
        return nullcontext()

    async def list_tools(self) -> list[Tool]:
        tools, may_write = await super().list_tools(), self.actor().has(StaffRole.MEMBER)
        return [wire.listed(tool) for tool in tools if may_write or tool.name in self.readers]

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[None, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        call = ToolCall(name, arguments, _client_name(context) if context else "")
        _call.set(call)
        try:
            toolkit.current_caller.set(await self.caller())
        except Exception as error:
            return _refused(_as_refusal(error), call)
        try:
            self._require_known(call)
            if name not in self.readers:
                self.actor().require(StaffRole.MEMBER, f"call {name}")
            async with self.turn():
                return await super().call_tool(name, arguments, context)
        except (Refusal, ToolError) as error:
            refusal = call.refusal or _as_refusal(error)
        if call.refusal is None:
            await anyio.to_thread.run_sync(call.refuse, refusal)
        return _refused(refusal, call)

    def _require_known(self, call: ToolCall) -> None:
        """The SDK passes over an unknown argument, and would do something else than was meant."""
        known = self.parameters.get(call.tool)
        if known is None:
            raise NotFound(advice.for_unknown_tool(call.tool, self.parameters), code="unknown_tool")
        if unknown := [name for name in call.arguments if name not in known]:
            raise InvalidInput(
                f"{call.tool} takes no {', '.join(unknown)[:200]}, so nothing was done. "
                f"It takes {', '.join(known) or 'nothing'}.",
                field=unknown[0][:200],
            )


def _client_name(context: Context[None, Any]) -> str:
    """Before 2026-07-28, a client names itself only in a first request, which HTTP keeps apart."""
    if greeting := context.session.client_params:
        return str(greeting.client_info.name)
    request = context.request_context.request
    return str(request.headers.get("user-agent", "")) if request else ""


def _refused(refusal: Refusal, call: ToolCall) -> CallToolResult:
    text = f"{refusal}{call.news}\n\n{call.briefing}".rstrip()
    return CallToolResult(
        content=[TextContent(type="text", text=text)],
        is_error=True,
        _meta={REFUSAL: {"code": refusal.code, "field": refusal.field or None}},
    )


def _recorded(tool: Callable[..., ToolResult]) -> Callable[..., CallToolResult]:
    """The record is made in the tool's own thread, which finishes even if the client gives up."""

    @wraps(tool)
    def run(**arguments: Any) -> CallToolResult:
        call = _call.get()
        try:
            with hints.using(advice.ToolHints(arguments)):
                result = tool(**arguments)
        except Exception as error:
            call.refuse(_advised(_as_refusal(error), arguments))
            raise ToolError from None
        made = {name: getattr(result, name, None) for name in ("change", "request")}
        wire.add_briefing(result)
        call.finish(result.summary, ok=True, **made)
        result.summary += call.news
        return wire.reply(result)

    return run


def _advised(refusal: Refusal, arguments: dict[str, Any]) -> Refusal:
    """With the supported route, and the number of the request that was refused, if one was."""
    route = advice.for_refusal(refusal, str(arguments.get("sql")))
    message = f"{advice.reworded(str(refusal), arguments)} {route}".rstrip()
    inner = refusal.__context__ if isinstance(refusal.__context__, Refusal) else refusal
    facts = inner.facts | refusal.facts
    return Refusal(message, code=refusal.code, field=refusal.field, request=facts.get("request"))


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case ValidationError():
            return InvalidInput.from_error(error)
        case ToolError() if isinstance(error.__cause__, ValidationError):
            return InvalidInput.from_error(error.__cause__)
        case Error() | psycopg.OperationalError():
            fault = str(error).partition("\n")[0]
            return Refusal(
                f"PostgreSQL could not do this: {fault}. Ask the operator if Bulkhead is running.",
                code="not_running",
            )
    logger.error("A tool failed", exc_info=error)
    message = f"An unexpected {type(error).__name__} stopped it. The server's log has the details."
    return Refusal(message, code="unexpected")
