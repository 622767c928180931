# The agent may ask, and see how its request stands. Who asked, the state, the hash and the
# rendered page are the Console's to write, and the rendered page is not the agent's to read.
databases:
  console_db:
    bulkhead_agent:
      tables:
        public.approvals_request:
          - INSERT (kind, source)
          - SELECT (id, kind, asked_by, asked_at, state, picked_up_at, attempts, title, subject)
          - SELECT (by_agent, apps, findings, digest, message, decided_by, decided_at, reason)
        public.approvals_check: ["SELECT (id, answer)"]
        # What has been public, and the Markdown that it was made from.
        public.publishing_publication: [SELECT]
        public.publishing_revision: [SELECT]
        public.publishing_delivery: [SELECT]
        # Only Markdown. The Console saves what the agent submits.
        public.dashboards_dashboard: [SELECT]
