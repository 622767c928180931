"""Loads the site as its server does, reaches for the Console, and prints what happened."""

import json
import sys
from importlib import import_module

from django.db import connections
from django.urls import get_resolver

from apps.core.errors import WrongSurface


def error_of(reach):
    try:
        reach()
    except WrongSurface as error:
        return str(error)
    return None


if __name__ == "__main__":
    import_module("config.wsgi")
    get_resolver().resolve("/")
    errors = {
        "model": error_of(lambda: import_module("apps.console.models")),
        "library": error_of(lambda: import_module("apps.tables.catalog")),
        "default": error_of(lambda: connections["default"].cursor()),
        "console_db": error_of(lambda: connections["console_db"].cursor()),
        "system_db": error_of(lambda: connections["system_db"].cursor()),
    }
    print(json.dumps({"modules": sorted(sys.modules), "errors": errors}))
