import re

from apps.console.models import Verification
from apps.core.surfaces import Role
from apps.stack.verification import trials


def test_the_picture_shows_what_each_surface_really_met(console, cli):
    def site_at_console_db():
        checks = [check.model_dump() for check in trials.run(cli.home)]
        Verification.objects.create(ok=True, checks=checks)
        return re.search(r"console_db</th>\s*(<td.*?</td>)", viewer.get("/").text)[1]

    viewer = console("viewer")
    assert site_at_console_db() == '<td class="">shut</td>'
    with cli.superuser("postgres") as owner:
        owner.execute(f"REVOKE CONNECT ON DATABASE site_db FROM {Role.SITE}")
        try:
            site_at_console_db()
        finally:
            owner.execute(f"GRANT CONNECT ON DATABASE site_db TO {Role.SITE}")
    assert re.search(r'>site_db</th>\s*<td class="bad">shut!', viewer.get("/").text)
