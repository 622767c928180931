"""What the program is made of, and a copy of it for when service users cannot read the original."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from fnmatch import fnmatch
from importlib import metadata
from importlib.util import cache_from_source
from pathlib import Path

from packaging.requirements import Requirement

from apps.core.home import Home
from apps.stack import runtime
from config import paths

PYTHON = f"python{sysconfig.get_python_version()}"
#: The Python that the virtual environment was made from.
PREFIX = Path(sys.base_prefix).resolve()
INTERPRETER = PREFIX / "bin" / PYTHON
#: Large parts of libraries, which are not worth compiling.
_NEVER_IMPORTED = r"/(phonenumbers/(geo|carrier|tz)data|django/contrib/gis|pygments/lexers)/"
_NOT_FOR_RUNNING = ("__pycache__", "config-*", "site-packages", "test")


def refresh(home: Home) -> None:
    folder, current = runtime.copy_folder(home), fingerprint()
    stamp = folder / "fingerprint"
    if stamp.exists() and stamp.read_text() == current:
        return
    shutil.rmtree(folder, ignore_errors=True)
    copy = runtime.of(home)
    python = _open_interpreter(folder / "python")
    subprocess.run(
        [python, "-m", "venv", "--without-pip", folder], env=copy.environment, check=True
    )
    for file in library_files():
        _copy(Path(str(file.locate())), folder / "lib" / PYTHON / "site-packages" / file)
    for path in code_files():
        _copy(path, copy.code / path.relative_to(paths.CODE))
    # Services cannot write here, so they would compile the same files at every start.
    compile_all = ("-m", "compileall", "-qq", "-j0", "-x", _NEVER_IMPORTED)
    subprocess.run([copy.python, *compile_all, folder], env=copy.environment)
    stamp.write_text(current)


def version(home: Home) -> str:
    """The program's fingerprint. The copy answers with that of its original."""
    if runtime.is_copy(home):
        return (runtime.copy_folder(home) / "fingerprint").read_text()
    return fingerprint()


def _open_interpreter(spare_folder: Path) -> Path:
    """This very Python, where every user can run it.

    The system's would not do. Even between patch releases, libraries differ in what they need.
    """
    if runtime.closed_part(INTERPRETER) is None:
        return INTERPRETER
    for path in python_files():
        _copy(path, spare_folder / path.relative_to(PREFIX))
    interpreter = spare_folder / "bin" / PYTHON
    interpreter.chmod(0o755)
    return interpreter


def _copy(source: Path, target: Path) -> None:
    """Copy a file but not its permissions. Keeping its time keeps its bytecode valid."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    times = source.stat()
    os.utime(target, ns=(times.st_atime_ns, times.st_mtime_ns))
    if source.suffix == ".py" and (bytecode := Path(cache_from_source(str(source)))).exists():
        _copy(bytecode, Path(cache_from_source(str(target))))


def fingerprint() -> str:
    """Changes whenever the code, a library or Python does."""
    files = [(str(path), path.stat().st_mtime_ns, path.stat().st_size) for path in code_files()]
    versions = [(library.name, library.version) for library in libraries()]
    return hashlib.sha256(repr((sys.prefix, sys.version, files, versions)).encode()).hexdigest()


def code_files() -> list[Path]:
    folders = (paths.CODE / "apps", paths.CODE / "config", paths.TEMPLATES, paths.STATIC)
    found = {path for folder in (*folders, paths.DEPLOY, paths.DOCS) for path in folder.rglob("*")}
    return sorted(path for path in found if path.is_file() and "__pycache__" not in path.parts)


def library_files() -> Iterator[metadata.PackagePath]:
    # Scripts lie outside the library folder, and name the original interpreter.
    files = (file for library in libraries() for file in library.files or ())
    yield from (file for file in files if {"..", "__pycache__"}.isdisjoint(file.parts))
    yield from (file for file in metadata.files("bulkhead") or () if file.match("*.dist-info/*"))


def python_files() -> list[Path]:
    """The interpreter, its standard library, and the shared libraries that came with them."""
    files = [INTERPRETER]
    for folder, inner, names in os.walk(Path(sysconfig.get_path("stdlib")).resolve()):
        inner[:] = (name for name in inner if not any(fnmatch(name, x) for x in _NOT_FOR_RUNNING))
        files += (Path(folder, name) for name in names)
    binaries = [INTERPRETER, *(file for file in files if file.suffix == ".so")]
    linked = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
    # The folder is resolved and the name kept, because the loader asks for that name.
    found = map(Path, re.findall(r"=> (/.+) \(0x", linked))
    shared = {path.parent.resolve() / path.name for path in found}
    return [file for file in (*files, *sorted(shared)) if file.is_relative_to(PREFIX)]


def libraries() -> list[metadata.Distribution]:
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
