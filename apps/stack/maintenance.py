"""How the Console asks the maintenance service for work that needs the operator's rights.

A request is one verb on one line, with no arguments. The reply is one JSON document.
"""

import json
import socket
from typing import Any

from apps.core.errors import Refusal
from apps.core.home import Home


def ask(home: Home, verb: str, *, seconds: float = 300) -> Any:
    try:
        with socket.socket(socket.AF_UNIX) as service:
            service.settimeout(seconds)
            service.connect(str(home.socket("maintenance")))
            service.sendall(f"{verb}\n".encode())
            reply = json.loads(service.makefile("rb").read())
    except (OSError, json.JSONDecodeError) as error:
        raise Refusal(
            f"The maintenance service did not answer ({error}). See `bulkhead logs maintenance`."
        ) from error
    if "refusal" in reply:
        raise Refusal(reply["refusal"])
    return reply["result"]
