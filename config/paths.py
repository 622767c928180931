"""Where the files that ship with Bulkhead lie, in a checkout and in a wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

#: The folder that holds the `apps` and `config` packages.
CODE = _PACKAGE.parent
#: A wheel has no top level of its own, so it carries these folders inside `config`.
ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else CODE

TEMPLATES = ASSETS / "templates"
STATIC = ASSETS / "static"
DOCS = ASSETS / "docs"
DEPLOY = ASSETS / "deploy"
