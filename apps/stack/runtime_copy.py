"""Copying the program into an installation, for when service users cannot read the original."""

import os
import shutil
import subprocess
from importlib.util import cache_from_source
from pathlib import Path

from apps.core.home import Home
from apps.stack import inventory, runtime
from config import paths


def refresh(home: Home) -> None:
    folder, current = runtime.copy_folder(home), inventory.fingerprint()
    stamp = folder / "fingerprint"
    if stamp.exists() and stamp.read_text() == current:
        return
    shutil.rmtree(folder, ignore_errors=True)
    copy = runtime.of(home)
    python = _open_interpreter(folder / "python")
    subprocess.run(
        [python, "-m", "venv", "--without-pip", folder], env=copy.environment, check=True
    )
    for file in inventory.library_files():
        _copy(Path(str(file.locate())), folder / "lib" / inventory.PYTHON / "site-packages" / file)
    for path in inventory.code_files():
        _copy(path, copy.code / path.relative_to(paths.CODE))
    # Services cannot write here, so they would compile the same files at every start.
    subprocess.run([copy.python, "-m", "compileall", "-qq", "-j0", folder], env=copy.environment)
    stamp.write_text(current)


def version(home: Home) -> str:
    """The program's fingerprint. The copy answers with that of its original."""
    if runtime.is_copy(home):
        return (runtime.copy_folder(home) / "fingerprint").read_text()
    return inventory.fingerprint()


def _open_interpreter(spare_folder: Path) -> Path:
    """This very Python, where every user can run it.

    The system's would not do. Even between patch releases, libraries differ in what they need.
    """
    if runtime.closed_part(inventory.INTERPRETER) is None:
        return inventory.INTERPRETER
    for path in inventory.python_files():
        _copy(path, spare_folder / path.relative_to(inventory.PREFIX))
    interpreter = spare_folder / "bin" / inventory.PYTHON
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
