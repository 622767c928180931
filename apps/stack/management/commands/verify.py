from apps.core.errors import Refusal
from apps.core.terminal import Json, print_table, show
from apps.stack.checks import VerifyReport
from apps.stack.terminal import MODES, OperatorCommand
from apps.stack.verification import verify


class Command(OperatorCommand):
    help = """Prove that the surfaces are kept apart, by trying as each of them.

    Example: bulkhead verify --json
    """

    def handle(self, json: Json = False) -> None:
        report = verify(self.installation())
        show(report, json, lambda: self._draw(report))
        if failed := [check.name for check in report.checks if not check.ok]:
            raise Refusal(f"Failed: {'; '.join(failed)}. `bulkhead provision` repairs drift.")

    def _draw(self, report: VerifyReport) -> None:
        rows = [("ok" if each.ok else "FAILED", each.name, each.detail) for each in report.checks]
        print_table(["result", "check", "detail"], rows)
        print(f"\nMode: {MODES[report.mode]}")
