# The agent may see the syncs, and their runs without the details, which may quote masked values.
# It adds or changes one by a request, which an admin decides.
databases:
  console_db:
    bulkhead_agent:
      tables:
        public.connectors_sync: [SELECT]
        public.connectors_syncrun:
          - SELECT (id, sync_id, background_run_id, by, started_at, result, added, changed, deleted, missing, change, message)
