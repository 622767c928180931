# Who may do what in PostgreSQL. The other files in this folder add each feature's `databases`.
# `bulkhead provision` makes the catalog match them, and `bulkhead verify` reports every
# difference. What is not listed is not granted, to PUBLIC least of all. bulkhead_db runs the
# server and owns the platform's objects.

# `logins` are the accounts that may log in as the role; the operator may log in as bulkhead_db.
# A login that `acts_as` another role starts each session as that role, and inherits nothing.
# `connections` and `temp_files` (on disk, for each process) are limits that only a superuser can
# lift. The server takes all these connections at once, and the operator's besides.
roles:
  bulkhead_site: {logins: [site], connections: 50, temp_files: 1GB}
  # Enough for the Console's threads and the most workers, each in three databases.
  bulkhead_console: {logins: [console], connections: 240, temp_files: 10GB}
  bulkhead_agent: {logins: [agent], acts_as: bulkhead_apps, connections: 60, temp_files: 20GB}
  bulkhead_system: {logins: [system], connections: 15, temp_files: 1GB}
  # SQL that the agent wrote runs as whoever touches its table. So the Console reaches app schemas
  # only through the roles below, which cannot read accounts, approvals or queues.
  bulkhead_apps: {}
  bulkhead_staff: {logins: [console], acts_as: bulkhead_apps, connections: 30, temp_files: 20GB}
  # It has no login, since whoever acts as a login can end its sessions and change its defaults.
  bulkhead_reader: {}
  bulkhead_staff_reader:
    {logins: [console], acts_as: bulkhead_reader, connections: 40, temp_files: 10GB}
  bulkhead_agent_reader:
    {logins: [agent], acts_as: bulkhead_reader, connections: 20, temp_files: 10GB}
  bulkhead_reporter: {logins: [console], connections: 20, temp_files: 10GB}
  # The reporter, for public columns alone. What it can compute may go live unattended.
  bulkhead_public: {logins: [console], connections: 20, temp_files: 10GB}

operator_connections: 20

# A session can lift its own timeouts, so the maintenance service ends it after these many seconds.
# `agent` is for the logins that the agent may use, and `services` for the rest. The operator's
# sessions and a backup's are never ended. apps/stack/privileges/declared.py explains each.
timeouts:
  agent:
    idle_blocking: 15
    idle_reader_blocking: 600
    queued_blocking: 30
    busy_blocking: 3600
    idle_in_transaction: 3600
    idle_when_full: 2
  services:
    idle_blocking: 1800
    idle_reader_blocking: 1800
    queued_blocking: 30
    idle_in_transaction: 86400

# What PostgreSQL opens to everyone by default, and we close.
closed:
  # With these, any session could hold up the Console's jobs, or fill the server's lock table.
  - pg_catalog.pg_advisory_lock
  - pg_catalog.pg_advisory_lock_shared
  - pg_catalog.pg_advisory_xact_lock
  - pg_catalog.pg_advisory_xact_lock_shared
  - pg_catalog.pg_try_advisory_lock
  - pg_catalog.pg_try_advisory_lock_shared
  - pg_catalog.pg_try_advisory_xact_lock
  - pg_catalog.pg_try_advisory_xact_lock_shared
  - pg_catalog.lo_creat
  - pg_catalog.lo_create
  - pg_catalog.lo_from_bytea
  - pg_catalog.pg_stat_activity
  - pg_catalog.pg_stat_get_activity
  - pg_catalog.pg_stat_get_backend_activity

# The most that anyone but their owner, bulkhead_apps, may hold in app schemas.
app_schemas:
  bulkhead_reader: [USAGE, SELECT]
  bulkhead_reporter: [USAGE, SELECT]
  bulkhead_public: [USAGE, SELECT]

# Database, then role. A privilege may name columns, as in "INSERT (body, slug)". A wildcard never
# matches django_migrations.
databases:
  console_db:
    bulkhead_console:
      database: [CONNECT]
      schemas: {public: [USAGE]}
      tables:
        public.*: [SELECT, INSERT, UPDATE, DELETE]
      functions: {pg_catalog.*_advisory_*: [EXECUTE]}
    bulkhead_agent:
      database: [CONNECT]
      schemas: {public: [USAGE]}
    bulkhead_apps:
      database: [CREATE, TEMPORARY]
      functions: {pg_catalog.*_advisory_xact_*: [EXECUTE]}
    bulkhead_staff:
      database: [CONNECT]
    bulkhead_staff_reader:
      database: [CONNECT]
    bulkhead_agent_reader:
      database: [CONNECT]
    bulkhead_reporter:
      database: [CONNECT]
    bulkhead_public:
      database: [CONNECT]

  site_db:
    bulkhead_site:
      database: [CONNECT]
      schemas: {public: [USAGE]}
    bulkhead_console:
      database: [CONNECT]
      schemas: {public: [USAGE]}
      tables:
        public.*: [SELECT, INSERT, UPDATE, DELETE]
      functions: {pg_catalog.*_advisory_*: [EXECUTE]}
    bulkhead_agent:
      database: [CONNECT]
      schemas: {public: [USAGE]}

  console_site_db:
    bulkhead_site:
      database: [CONNECT]
      schemas: {public: [USAGE]}
      functions: {pg_catalog.pg_advisory_xact_lock: [EXECUTE]}
    bulkhead_console:
      database: [CONNECT]
      schemas: {public: [USAGE]}
      tables:
        public.*: [SELECT, INSERT, UPDATE, DELETE]
      functions: {pg_catalog.*_advisory_*: [EXECUTE]}
    bulkhead_agent:
      database: [CONNECT]
      schemas: {public: [USAGE]}

  system_db:
    bulkhead_system:
      database: [CONNECT]
      schemas: {public: [USAGE]}
