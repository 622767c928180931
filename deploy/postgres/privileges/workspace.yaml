databases:
  console_db:
    bulkhead_agent:
      tables:
        public.workspace_download: [SELECT, INSERT, UPDATE, DELETE]
        # What an admin has approved is the Console's to write.
        public.workspace_job: [SELECT]
        public.workspace_app: [SELECT]
        public.console_jobswitch: [SELECT]

  # A site app's tables are in the schema app_NAME. The site reads what was approved…
  site_db:
    bulkhead_site:
      schemas: {app_*: [USAGE]}
      tables: {app_*.*: [SELECT]}
    bulkhead_console:
      schemas: {app_*: [USAGE]}
      tables: {app_*.*: [SELECT]}
    bulkhead_agent:
      schemas: {app_*: [USAGE]}
      tables: {app_*.*: [SELECT]}

  # …and adds what visitors send, which it cannot read back.
  console_site_db:
    bulkhead_site:
      schemas: {app_*: [USAGE]}
      tables: {app_*.*: [INSERT]}
    bulkhead_console:
      schemas: {app_*: [USAGE]}
      tables: {app_*.*: [SELECT]}
    bulkhead_agent:
      schemas: {app_*: [USAGE]}
      tables: {app_*.*: [SELECT]}
