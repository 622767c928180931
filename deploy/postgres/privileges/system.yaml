# Only the system service enters system_db, and even it can only add to the audit log.
databases:
  system_db:
    bulkhead_system:
      tables:
        public.system_secret: [SELECT, INSERT, UPDATE, DELETE]
        public.system_connector: [SELECT, INSERT, UPDATE, DELETE]
        public.system_entry: [SELECT, INSERT]
