# The public site and the bridge. The Console's rights on both are in base.yaml.
databases:
  site_db:
    bulkhead_site:
      tables:
        public.site_site: ["SELECT (name, mode, share_key, edition)"]
        public.site_page: [SELECT]
        public.site_download: [SELECT]
    bulkhead_agent:
      tables:
        public.site_*: [SELECT]

  console_site_db:
    bulkhead_site:
      tables:
        public.bridge_entry: ["INSERT (slug, author, email, body, key)"]
        public.bridge_approved_entry: [SELECT]
        public.bridge_signal: ["INSERT (key, occurred_at, kind, slug, visitor, referrer)"]
    bulkhead_agent:
      tables:
        # Everything but the submitter's address.
        public.bridge_entry:
          - "SELECT (id, slug, author, body, status, created_at, queued_by, decided_by, decided_at)"
        public.bridge_approved_entry: [SELECT]
        public.bridge_signal: [SELECT]
