"""Fetching a package with the user's own npm, which knows their registry and checks the hash."""

import re
import shutil
import subprocess
from pathlib import Path

from apps.core.errors import Refusal
from apps.harness.files import masking

TIMEOUT_SECONDS = 180

# Only a name in a registry. To pack a git address or a folder, npm would run its scripts.
_SPEC = re.compile(r"(@\w[\w.-]*/)?\w[\w.-]*(@[\w^~<>=*][\w.+^~<>=*| -]*)?", re.ASCII)
# npm takes these for a file, with any character between tar and gz.
_FILE = re.compile(r"\.(tgz|tar|tar.gz)(@|$)", re.IGNORECASE)


def is_in_registry(spec: str) -> bool:
    return bool(_SPEC.fullmatch(spec)) and not _FILE.search(spec)


def download(source: str, folder: Path) -> Path:
    spec = source.removeprefix("npm:")
    if not is_in_registry(spec):
        raise Refusal(
            f"{source} is neither a file nor a package's name. Give NAME, NAME@VERSION or a "
            "tarball, which `npm pack --ignore-scripts` makes from a folder."
        )
    if not (npm := shutil.which("npm")):
        raise Refusal("Fetching a package needs npm on PATH. Install it, or give a tarball.")
    options = ["--ignore-scripts", "--no-update-notifier", "--loglevel=error", "--fetch-retries=0"]
    try:
        done = subprocess.run(
            [npm, "pack", *options, f"--cache={folder / 'cache'}", "--", spec],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Refusal(
            f"npm did not fetch {spec} within {TIMEOUT_SECONDS} seconds. Try again."
        ) from None
    if done.returncode or not (tarballs := list(folder.glob("*.tgz"))):
        reason = masking.redact(" ".join(done.stderr.replace("npm error", "").split()))[:300]
        raise Refusal(f"npm could not fetch {spec}: {reason}")
    return tarballs[0]
