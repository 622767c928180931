"""The two ends of the workspace: the agent's files, and a member of staff's login."""

import os
from contextlib import contextmanager

import httpx

from tests.installation import PASSWORD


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


@contextmanager
def logged_in(stack, name):
    with httpx.Client(base_url=stack.console_url, timeout=120) as client:
        client.get("/login/")
        fields = {"username": name, "password": PASSWORD}
        assert client.post("/login/", data=fields | token(client)).status_code == 302
        yield client


def token(client):
    [value] = [cookie.value for cookie in client.cookies.jar if cookie.name.endswith("_csrf")]
    return {"csrfmiddlewaretoken": value}
