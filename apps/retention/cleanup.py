from apps.retention import targets
from apps.retention.targets import app_tables, bridge

targets.source(app_tables.all_tables)
targets.source(bridge.all_tables)
