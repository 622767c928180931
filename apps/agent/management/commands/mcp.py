import os

from apps.core.commands import BulkheadCommand
from apps.workspace import files


class Command(BulkheadCommand):
    help = """Serve the agent's tools to an MCP client, on standard input and output.

    It always runs as the agent. Example: claude mcp add bulkhead -- bulkhead mcp
    """

    def handle(self) -> None:
        self.begin()
        os.chdir(files.root())

        from apps.agent.server import ToolServer  # The SDK takes a second to load.

        ToolServer().run()
