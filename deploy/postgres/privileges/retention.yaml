# The agent may see the policies. It adds one by a request, which an admin decides.
databases:
  console_db:
    bulkhead_agent:
      tables:
        public.console_jobswitch: [SELECT]
        public.retention_policy: [SELECT]
        public.retention_run: [SELECT]
