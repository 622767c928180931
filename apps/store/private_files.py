"""Files that hold a credential."""

import os
import pwd
from pathlib import Path

from apps.store.errors import Unavailable


def read_private(path: Path, holds: str) -> str:
    """The text of a file that nobody but this process's user can open."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            found = os.fstat(file.fileno())
            if found.st_uid != os.geteuid() or found.st_mode & 0o077:
                user = pwd.getpwuid(os.geteuid()).pw_name
                raise Unavailable(
                    f"{path} holds {holds}, so only {user} may be able to open it. "
                    f"Give it to {user} with chown, and close it with chmod 600."
                )
            return file.read()
    except OSError as error:
        raise Unavailable(f"{path} should hold {holds}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise Unavailable(f"{path} should hold {holds} as text. Save it as UTF-8.") from None
