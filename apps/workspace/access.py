"""Which file a path means for whoever gives it, and whether they may read or write that.

Whoever is limited to some apps has a workspace of their own, outside the shared one. So they meet
nothing that others wrote, and no other agent or job meets what they wrote.
"""

from pathlib import Path

from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.workspace import downloads, files, skills

#: What the Console shows a viewer of the shared workspace.
FOR_VIEWERS = (files.MEMORY_FILE, files.PROGRESS_FILE, "docs", "skills")
OWN_FOLDERS = ("drafts", "scratch")


def readable(name: str, *, by: Actor) -> Path:
    path = _place(name, by)
    if not _may_read(path, by):
        raise NotAllowed(f"{by.name} cannot write, and reads only {', '.join(FOR_VIEWERS)}.")
    downloads.require_readable(path, by=by)
    if by.is_limited:
        with files.refusing(name):
            if not path.exists():
                raise NotFound(
                    f"{name} does not exist. {by.name} is limited to some apps, and so has a "
                    "workspace of its own, without what others uploaded or wrote."
                )
    return path


def writable(name: str, *, by: Actor) -> Path:
    """For a tool that replaces files. What staff uploaded may be their only copy."""
    by.require(StaffRole.MEMBER, "write the workspace's files")
    path = _place(name, by)
    if files.is_upload(path) and path.exists():
        raise Refusal(f"{name} is what staff uploaded. Write your version in scratch/.")
    if by.is_token and _is_hidden(path):
        raise NotAllowed(
            f"{name} is hidden, and a program in the workspace could take it for its settings and "
            "run it. Give no part of the path a leading dot."
        )
    return path


def listing(name: str, *, by: Actor) -> list[files.FolderEntry]:
    folder = readable(name, by=by)
    return [each for each in files.entries(folder) if _may_read(folder / each.name, by)]


def _place(name: str, by: Actor) -> Path:
    if by.is_limited:
        _furnish(by)
        return files.within(name, files.root(files.own_folder(by)))
    return files.shared(name)


def _is_hidden(path: Path) -> bool:
    """A harness with a shell runs the hooks and extensions in such folders as `.pi/`, unmasked."""
    if path == files.root() / files.MEMORY_FILE or not path.is_relative_to(files.root()):
        return False
    return any(part.startswith(".") for part in path.relative_to(files.root()).parts)


def _may_read(path: Path, by: Actor) -> bool:
    if by.is_limited or by.has(StaffRole.MEMBER) or path == files.root():
        return True
    return any(path.is_relative_to(files.root() / name) for name in FOR_VIEWERS)


def _furnish(by: Actor) -> None:
    """Copy in the manual, the shipped skills, and each of their apps' schema.sql if it is newer.

    Nothing is copied back: whoever applied that file next would run it with their own rights.
    """
    own = files.root(files.own_folder(by))
    with files.refusing(own, "made"):
        for name in OWN_FOLDERS:
            (own / name).mkdir(parents=True, exist_ok=True)
        files.copy_manual(own)
        skills.install_shipped(own)
        for name in (f"apps/{app}/schema.sql" for app in by.apps or ()):
            source, copy = files.root() / name, own / name
            if source.resolve() != source or not source.is_file():
                continue
            if not copy.exists() or copy.stat().st_mtime_ns < source.stat().st_mtime_ns:
                files.write(copy, source.read_bytes())
