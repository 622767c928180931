"""How the Console asks the maintenance service for work that needs the operator's rights.

A request is a verb on one line, and for some verbs an `Order` on the next. The reply is one JSON
document.
"""

import json
import socket
from abc import ABC, abstractmethod
from typing import Any

from pydantic import BaseModel

from apps.core.errors import Refusal
from apps.core.home import Home


class Order(BaseModel, ABC, frozen=True, extra="forbid"):
    """A verb that needs a choice. It names things that the operator knows, never a path or SQL."""

    @abstractmethod
    def carry_out(self, home: Home) -> Any: ...


def ask(home: Home, verb: str, order: Order | None = None, *, seconds: float = 300) -> Any:
    lines = [verb, order.model_dump_json()] if order else [verb]
    try:
        with socket.socket(socket.AF_UNIX) as service:
            service.settimeout(seconds)
            service.connect(str(home.socket("maintenance")))
            service.sendall("".join(f"{line}\n" for line in lines).encode())
            reply = json.loads(service.makefile("rb").read())
    except (OSError, json.JSONDecodeError) as error:
        raise Refusal(
            f"The maintenance service did not answer ({error}). See `bulkhead logs maintenance`."
        ) from error
    if "refusal" in reply:
        raise Refusal(reply["refusal"])
    return reply["result"]
