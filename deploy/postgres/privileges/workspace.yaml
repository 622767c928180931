# The agent logs in as the reporter to learn whether a query reads confidential columns. The
# reporter holds a part of what the reader does, which the agent has already.
roles:
  bulkhead_reporter: {logins: [agent]}

databases:
  console_db:
    bulkhead_agent:
      tables:
        public.workspace_download: [SELECT, INSERT, DELETE]
        # What an admin has approved is the Console's to write.
        public.workspace_job: [SELECT]
