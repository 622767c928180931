"""The agent's end of the workspace."""

import os


def put(home, name, content):
    """Write a file as the agent would: its own, and closed to everyone else."""
    path, owner = home.workspace / name, home.workspace.stat()
    made = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    for each in (path, *made):
        os.chown(each, owner.st_uid, -1)
        each.chmod(0o700 if each.is_dir() else 0o600)
    return path
