"""The MCP server. Every call is recorded, and every refusal reaches the model in words."""

import inspect
import logging
from collections.abc import Callable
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
from mcp.types import CallToolResult, InputRequiredResult, TextContent, ToolAnnotations
from pydantic import ValidationError

from apps.agent import advice, audit
from apps.agent.toolkit import ToolResult
from apps.core.errors import Refusal, describe_invalid
from apps.core.hooks import Hook
from apps.workspace import briefing

logger = logging.getLogger(__name__)

TOOLS = Hook[ModuleType]("TOOLS")


@dataclass
class Call:
    tool: str
    arguments: dict[str, Any]
    client: str
    began: datetime = field(default_factory=timezone.now)
    #: What the model is told, once the call has been refused.
    refusal: str = ""

    def refuse(self, message: str) -> None:
        self.refusal = message
        self.record(message, ok=False)

    def record(self, outcome: str, **facts: Any) -> None:
        """What was done has been done, so the model hears of it even if this fails."""
        try:
            audit.record(self.tool, self.arguments, self.began, self.client, outcome, **facts)
        except (Refusal, Error) as error:
            logger.error("A call of %r could not be recorded: %s", self.tool, error)
        finally:
            connections.close_all()


_call: ContextVar[Call] = ContextVar("call")


def offered() -> list[Callable[..., ToolResult]]:
    """`describe` comes first, since the model should start there."""
    found = (each for module in TOOLS for each in vars(module).values())
    tools = [each for each in found if hasattr(each, "tool_annotations")]
    return sorted(tools, key=lambda tool: tool.__name__ != "describe")


class Server(MCPServer[None]):
    def __init__(self) -> None:
        instructions = briefing.compose(has_shell=False)
        super().__init__(
            "bulkhead", instructions=instructions, version=version("bulkhead"), log_level=None
        )
        self.parameters: dict[str, list[str]] = {}
        for function in offered():
            hints = ToolAnnotations(**vars(function)["tool_annotations"])
            self.add_tool(
                _recorded(function), description=inspect.getdoc(function), annotations=hints
            )
            self.parameters[function.__name__] = list(inspect.signature(function).parameters)

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[None, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        call = Call(name, arguments, _client_of(context))
        _call.set(call)
        mistake = self._mistake_in(call)
        if not mistake:
            try:
                return await super().call_tool(name, arguments, context)
            except ToolError as error:
                cause = error.__cause__
                mistake = (
                    describe_invalid(cause) if isinstance(cause, ValidationError) else str(error)
                )
        if not call.refusal:
            await anyio.to_thread.run_sync(call.refuse, mistake)
        return CallToolResult(content=[TextContent(type="text", text=call.refusal)], is_error=True)

    def _mistake_in(self, call: Call) -> str:
        """The SDK passes over an unknown argument, and would do something else than was meant."""
        known = self.parameters.get(call.tool)
        if known is None:
            return advice.for_unknown_tool(call.tool, self.parameters)
        unknown = [name for name in call.arguments if name not in known]
        return advice.for_unknown_arguments(call.tool, unknown, known) if unknown else ""


def _recorded(tool: Callable[..., ToolResult]) -> Callable[..., ToolResult]:
    """The record is made in the tool's own thread, which finishes even if the client gives up."""

    @wraps(tool)
    def run(**arguments: Any) -> ToolResult:
        call = _call.get()
        try:
            outcome = tool(**arguments)
        except Exception as error:
            call.refuse(advice.for_refusal(_explain(error), arguments, str(call.arguments)))
            raise ToolError from None
        made = {name: getattr(outcome, name, None) for name in ("change", "request")}
        call.record(outcome.summary, ok=True, **made)
        return outcome

    return run


def _explain(error: Exception) -> str:
    match error:
        case Refusal():
            return str(error)
        case ValidationError():
            return describe_invalid(error)
        case Error() | psycopg.OperationalError():
            fault = str(error).partition("\n")[0]
            return (
                f"PostgreSQL could not do this: {fault}. Ask the operator if Bulkhead is running."
            )
    logger.error("A tool failed", exc_info=error)
    return f"An unexpected {type(error).__name__} stopped it. The server's log has the details."


def _client_of(context: Context[None, Any] | None) -> str:
    parameters = context and context.session.client_params
    return parameters.client_info.name if parameters else ""
