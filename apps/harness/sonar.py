"""sonar.env: the address and token of a SonarQube server, for a shell or a scanner to read."""

import re
import shlex
from pathlib import Path

from apps.core.errors import Refusal
from apps.core.files import write_atomically
from apps.harness import home
from apps.harness.files import credentials, jsonc
from apps.harness.setup import addresses

_MANAGED = re.compile(r"\s*(export\s+)?SONAR_(URL|TOKEN|PASS)\s*=")


def write(url: str, token: str) -> Path:
    credentials.refuse_command(token)
    if not re.fullmatch(r"[!-~]+", token):
        raise Refusal("A token is one word of plain ASCII text. Copy it again.")
    settings = {"SONAR_URL": addresses.require(url), "SONAR_TOKEN": token}
    path = (home.state_dir() / "sonar.env").resolve()
    if repository := home.repository(path.parent):
        raise Refusal(
            f"{path} would lie in the repository {repository}, where a commit could publish the "
            "token. Set PI_CODING_AGENT_DIR to a folder outside it."
        )
    with home.exclusively():
        home.make_state_dir()
        others = (jsonc.read_text(path) or "").removeprefix("\ufeff").splitlines()
        lines = [f"{name}={shlex.quote(value)}" for name, value in settings.items()]
        lines += [line for line in others if not _MANAGED.match(line)]
        write_atomically(path, "\n".join(lines) + "\n", mode=0o600)
    return path
