"""How a service writes its log: one JSON object on each line."""

import json
import logging
from datetime import UTC, datetime


class JsonFormatter(logging.Formatter):
    """It leaves out the request that Django attaches to a record, and so the client's address."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
        }
        if status := getattr(record, "status_code", None):
            entry["status"] = status
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)
