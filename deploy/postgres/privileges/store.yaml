# The store has a table for each set of rights (apps/store/namespaces.py). The agent has none on
# store_closed, which holds notifications:, config: and every key outside a namespace.
databases:
  console_db:
    bulkhead_agent:
      tables:
        # sessions:, cron:, exec: and skills:
        public.store_entry: [SELECT, INSERT, UPDATE, DELETE]
        # taint:, lineage: and audit:
        public.store_trail: [SELECT, "INSERT (key, value)"]
