from django.conf import settings

from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, show
from apps.demo import actions
from apps.publishing import publications


class Command(BulkheadCommand):
    help = """Add a small CRM with a board and a dashboard, and publish a report on it.

    Example: bulkhead demo
    """

    def handle(self, json: Json = False) -> None:
        demo = actions.install_demo(by=self.begin(agent_may=False))
        tables = f"{', '.join(demo.tables)}, in the Console at {settings.CONSOLE_URL}"
        report = publications.site_off_note() or demo.url
        lines = {
            "Tables": tables,
            "Board": demo.board,
            "Dashboard": demo.dashboard,
            "Report": report,
        }
        show(demo, json, "\n".join(f"{name + ':':<11}{at}" for name, at in lines.items() if at))
