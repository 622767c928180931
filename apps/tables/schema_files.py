"""Opening an app's `schema.sql` in the agent's workspace."""

import os
import stat
from contextlib import ExitStack
from typing import BinaryIO

from apps.core.errors import Refusal
from apps.core.home import Home


def open_for(home: Home, app: str) -> BinaryIO:
    """Follow no link on the way, or the agent could have the operator read any file for it."""
    home.require()
    if "/" in app or app in (".", ".."):
        raise Refusal(f"{app} cannot be a folder in apps/. Name the file with --file.")
    path = home.workspace / "apps" / app / "schema.sql"
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with ExitStack() as opened:
        descriptor = None
        try:
            for part in (str(home.workspace), *path.relative_to(home.workspace).parts):
                descriptor = os.open(part, flags, dir_fd=descriptor)
                opened.callback(os.close, descriptor)
        except FileNotFoundError:
            raise Refusal(f"{path} does not exist. Write it, or name a file with --file.") from None
        except OSError as error:
            raise Refusal(
                f"{path} cannot be read, or is behind a link: {error.strerror}."
            ) from None
        assert descriptor is not None
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise Refusal(f"{path} is not an ordinary file.")
        # The opener gives the file its name, for messages.
        return open(path, "rb", opener=lambda *_: os.dup(descriptor))
