"""What `bulkhead check --deploy` adds to Django's checks of the Console's settings."""

import subprocess

from django.conf import settings
from django.core.checks import CheckMessage, Warning

from apps.core import identity
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import runtime, services


def check_site() -> list[CheckMessage]:
    """The site has settings of its own, so Django checks them in a process of the site's."""
    home: Home = settings.HOME
    if home.config.tls is None:
        hint = "Run `bulkhead deploy apply`."
        return [Warning("The site and the Console speak plain HTTP.", hint, id="bulkhead.W001")]
    identity.require(home, Account.OPERATOR)
    program = runtime.of(home)
    check = ("django", "check", "--deploy", "--fail-level=WARNING")
    result = subprocess.run(
        [*services.as_account(home, Account.SITE), program.python, "-m", *check],
        env=program.environment | services.SITE.environment(home),
        cwd="/",
        capture_output=True,
        text=True,
    )
    if result.returncode:
        return [Warning(f"The site's check failed:\n{result.stderr}", id="bulkhead.W002")]
    return []
