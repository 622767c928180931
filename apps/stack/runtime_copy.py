"""Copying the program into an installation, for when service users cannot read the original."""

import compileall
import hashlib
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from apps.core.errors import Refusal
from apps.core.home import Home
from apps.stack import runtime
from config import paths

PYTHON = f"python{sysconfig.get_python_version()}"


def is_needed(home: Home) -> bool:
    return home.isolated and not runtime.is_open()


def open_interpreter() -> Path:
    """A Python of this version that every user can run, so that compiled libraries fit it."""
    own = Path(sys.executable).resolve()
    for candidate in (own, Path("/usr/bin", PYTHON), Path("/usr/local/bin", PYTHON)):
        if candidate.exists() and runtime.closed_part(candidate) is None:
            return candidate
    raise Refusal(
        f"Service users cannot run {own}, because {runtime.closed_part(own)} is closed to them, "
        f"and the system has no {PYTHON}. Install Bulkhead in a virtual environment made with "
        "/usr/bin/python3, as deploy/up does."
    )


def fingerprint() -> str:
    """Changes whenever the code or a library does."""
    files = [(str(path), path.stat().st_mtime_ns, path.stat().st_size) for path in _code_files()]
    libraries = [(library.name, library.version) for library in _libraries()]
    return hashlib.sha256(repr((sys.executable, files, libraries)).encode()).hexdigest()


def refresh(home: Home) -> None:
    folder, current = runtime.copy_folder(home), fingerprint()
    stamp = folder / "fingerprint"
    if stamp.exists() and stamp.read_text() == current:
        return
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run([open_interpreter(), "-m", "venv", "--without-pip", folder], check=True)
    for library in _libraries():
        for file in library.files or ():
            # Scripts lie outside the library folder, and name the original interpreter.
            if ".." not in file.parts:
                _copy(Path(str(file.locate())), folder / "lib" / PYTHON / "site-packages" / file)
    for path in _code_files():
        _copy(path, folder / "code" / path.relative_to(paths.CODE))
    # Services cannot write here, so they would compile the same files at every start.
    compileall.compile_dir(folder, quiet=2, workers=0)
    stamp.write_text(current)


def _copy(source: Path, target: Path) -> None:
    if source.suffix != ".pyc":
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def _code_files() -> list[Path]:
    folders = (paths.CODE / "apps", paths.CODE / "config", paths.TEMPLATES, paths.STATIC)
    found = {path for folder in (*folders, paths.DEPLOY) for path in folder.rglob("*")}
    return sorted(path for path in found if path.is_file() and path.suffix != ".pyc")


def _libraries() -> list[metadata.Distribution]:
    """The installed libraries that Bulkhead needs or can use, and no others."""
    extras = set(metadata.metadata("bulkhead").get_all("Provides-Extra", [])) - {"test"}
    found = {library.name: library for library in _needed_by("bulkhead", extras, set())}
    return [found[name] for name in sorted(found)]


def _needed_by(name: str, extras: set[str], seen: set[str]) -> Iterator[metadata.Distribution]:
    for requirement in map(Requirement, metadata.requires(name) or ()):
        marker, key = requirement.marker, f"{requirement.name}{sorted(requirement.extras)}"
        applies = not marker or any(marker.evaluate({"extra": extra}) for extra in {"", *extras})
        if applies and key not in seen:
            seen.add(key)
            for library in list(metadata.distributions(name=requirement.name))[:1]:
                yield library
                yield from _needed_by(requirement.name, requirement.extras, seen)
