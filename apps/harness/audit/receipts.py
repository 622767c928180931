"""Auditing a package, and the receipt that is kept of the first audit of each version."""

import tempfile
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote

from apps.harness import home, state
from apps.harness.audit import registry, tarball

MAX_NAME_LENGTH = 240


def audit(source: str) -> dict[str, Any]:
    """`matches_receipt` is false if this version was audited before with other content."""
    if not source.startswith("npm:") and (path := home.expand(source)).is_file():
        result = tarball.inspect(path)
    else:
        with tempfile.TemporaryDirectory() as folder:
            result = tarball.inspect(registry.download(source, Path(folder)))
    report = asdict(result) | {"complete": not result.gaps}
    with home.exclusively():
        path = home.make_state_dir("audit-receipts") / _receipt_name(
            f"{result.name}@{result.version}"
        )
        if not path.exists():
            state.write(path, report | {"auditedAt": state.now()})
            path.chmod(0o400)
    recorded = state.read_json(path, {}).get("integrity")
    matches = recorded == result.integrity if recorded else None
    return report | {"receipt": str(path), "matches_receipt": matches}


def _receipt_name(package: str) -> str:
    """As JavaScript's encodeURIComponent has it, unless that is too long for a file's name."""
    name = quote(package, safe="!*'()", errors="replace")
    if len(name) > MAX_NAME_LENGTH:
        name = f"{name[: MAX_NAME_LENGTH - 65]}-{sha256(name.encode()).hexdigest()}"
    return f"{name}.json"
