"""Values as `--json` prints them: exact for every reader, JavaScript included."""

import dataclasses
import json
import math
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any

MAX_SAFE_INTEGER = 2**53


def jsonable(value: Any) -> Any:
    """Turn `value` into plain JSON types. What a JSON number would round becomes a string."""
    match value:
        case Enum():
            return jsonable(value.value)
        case None | bool() | str():
            return value
        case int():
            return value if abs(value) <= MAX_SAFE_INTEGER else str(value)
        case float():
            return value if math.isfinite(value) else str(Decimal(value))
        case Decimal():
            return format(value, "f")
        case date() | time():
            return value.isoformat()
        case bytes() | memoryview():
            return "\\x" + value.hex()
        case Mapping():
            return {str(key): jsonable(item) for key, item in value.items()}
        case list() | tuple():
            return [jsonable(item) for item in value]
    return _jsonable_object(value)


def _jsonable_object(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {f.name: jsonable(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return jsonable(value.model_dump())
    return str(value)


def dumps(value: Any) -> str:
    return json.dumps(jsonable(value), ensure_ascii=False)
