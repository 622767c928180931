"""The Console's own settings, on a throw-away installation."""

import os
import secrets
import tempfile

# Not under pytest's own temporary folder, which service users cannot enter.
os.environ["BULKHEAD_HOME"] = f"{tempfile.gettempdir()}/bulkhead-test-{secrets.token_hex(4)}"
# Playwright runs an event loop in the tests' thread, which Django would take for async code.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"

from config.settings.console import *

SECRET_KEY = secrets.token_urlsafe()
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
