from apps.analytics.management.commands._engine import EngineCommands
from apps.analytics.management.commands._rollups import RollupCommands
from apps.analytics.management.commands._tables import TableCommands


# The help lists the last base's commands first.
class Command(RollupCommands, TableCommands, EngineCommands):
    help = "Load, query and roll up events, in PostgreSQL or in ClickHouse."
