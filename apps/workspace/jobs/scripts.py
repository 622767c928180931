"""A job's script, and the settings in the comments at its top."""

import hashlib
import re
import subprocess
from pathlib import PurePath
from typing import Annotated, Self

from django.conf import settings
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from apps.core import schedules
from apps.core.configuration import Zone
from apps.core.errors import Refusal, describe_invalid
from apps.stack import programs
from apps.workspace import files
from apps.workspace.service import as_agent

MAX_BYTES = 200_000
DEFAULT_SECONDS, MAX_SECONDS = 300, 6 * 3600
PARSE_SECONDS = 10

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}\.(py|sh)")
_BASH_FAULT = re.compile(r"line \d+: (syntax error|unexpected EOF)")
_HEAD = re.compile(r"(?:[ \t]*(?:#.*)?\n)*")
_SETTING = re.compile(
    r"^[ \t]*#+[ \t]*(schedule|time[ _-]?(?:zone|out))[ \t]*[:=](.*)", re.I | re.M
)


class Script(BaseModel):
    """All that an approval is bound to."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    file: str
    text: Annotated[str, Field(max_length=MAX_BYTES, pattern=r"^[^\x00]*$")]
    schedule: Annotated[str, Field(max_length=schedules.MAX_CRON_LENGTH)]
    timezone: Zone
    timeout: Annotated[int, Field(ge=1, le=MAX_SECONDS)] = DEFAULT_SECONDS

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        _require_name(self.file)
        schedules.validate(self.schedule)
        return self

    @property
    def name(self) -> str:
        return PurePath(self.file).stem

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


def read(path: str, *, schedule: str | None = None, timeout: int | None = None) -> Script:
    """The script as it is in the workspace now. An argument overrides its comment."""
    file = path.removeprefix(f"{files.root()}/").removeprefix("./").removeprefix("jobs/")
    script = parse(file, text_of(file), schedule=schedule, timeout=timeout)
    if file.endswith(".sh"):
        _require_bash(file, script.text)
    return script


def parse(file: str, text: str, **given: str | int | None) -> Script:
    chosen = _settings(text) | {name: value for name, value in given.items() if value is not None}
    if "schedule" not in chosen:
        raise Refusal(f"{file} has no schedule. Begin it with a line like `# schedule: daily`.")
    chosen["schedule"] = schedules.parse(str(chosen["schedule"]))
    try:
        return Script.model_validate(
            {"file": file, "text": text, "timezone": settings.TIME_ZONE} | chosen
        )
    except ValidationError as error:
        raise Refusal(f"{file} is not a valid job: {describe_invalid(error)}") from None


@as_agent
def text_of(file: str) -> str:
    _require_name(file)
    return files.read(files.shared(f"jobs/{file}"), max_bytes=MAX_BYTES)


@as_agent
def _require_bash(file: str, text: str) -> None:
    """`-n` runs nothing, and so not the `shopt` with which a script may switch extglob on."""
    command = [str(programs.find("bash")), "-n", "-O", "extglob"]
    try:
        parsed = subprocess.run(
            command, input=text.encode(), env={}, capture_output=True, timeout=PARSE_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise Refusal(f"{file} is nested too deeply to be read.") from None
    if parsed.returncode:
        # The rest of what bash says quotes the script, which may hold a masked value.
        fault = _BASH_FAULT.search(parsed.stderr.decode(errors="replace"))
        raise Refusal(f"{file}, {fault[0]}." if fault else f"bash cannot parse {file}.")


def _settings(text: str) -> dict[str, str | int]:
    head = _HEAD.match(text + "\n")
    found: dict[str, str | int] = {}
    for written, value in _SETTING.findall(head[0] if head else ""):
        if (name := re.sub(r"[ _-]", "", written.lower())) in found:
            raise Refusal(f"The script names its {name} twice. Keep one of the two lines.")
        found[name] = " ".join(value.split()).strip("\"'")
    return found


def _require_name(file: str) -> None:
    if not _NAME.fullmatch(file):
        raise Refusal(
            f"{file[:100]!r} is not a job. A job is a .py or .sh file directly in jobs/, named "
            "with letters, digits, - and _."
        )
