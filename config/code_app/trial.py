"""Loads a code app and asks for its first page. What is wrong goes to standard error."""

import logging
import sys
import traceback
from http import HTTPStatus

import django
from django.conf import settings
from django.core import checks
from django.test import Client

from config.code_app.settings import CODE_APP, CODE_APP_FOLDER


def main() -> None:
    # It must work whether or not the site is open just now.
    settings.MIDDLEWARE = [name for name in settings.MIDDLEWARE if "Admission" not in name]
    django.setup()
    logging.disable()
    if faults := [str(fault) for fault in checks.run_checks() if fault.is_serious()]:
        sys.exit("\n".join(faults))
    client = Client(headers={"Host": "localhost", "X-Staff": "member trial"})
    status = client.get(f"/apps/{CODE_APP}/").status_code
    if status >= HTTPStatus.BAD_REQUEST:
        sys.exit(f"Its first page answers with status {status}.")


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        own = [
            f
            for f in traceback.extract_tb(error.__traceback__)
            if f.filename.startswith(CODE_APP_FOLDER)
        ]
        sys.exit(
            "".join([*traceback.format_list(own[-3:]), *traceback.format_exception_only(error)])
        )
