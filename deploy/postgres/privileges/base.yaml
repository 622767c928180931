# Who may do what in PostgreSQL. The other files in this folder add each feature's `databases`.
# `bulkhead provision` makes the catalog match them, and `bulkhead verify` reports every
# difference. What is not listed is not granted, to PUBLIC least of all. bulkhead_db runs the
# server and owns the platform's objects.

# `logins` are the accounts that may log in as the role; the operator may log in as bulkhead_db.
# A login that `acts_as` another role starts each session as that role, and inherits nothing.
roles:
  bulkhead_site: {logins: [site]}
  bulkhead_console: {logins: [console]}
  bulkhead_agent: {logins: [agent], acts_as: bulkhead_apps}
  bulkhead_system: {logins: [system]}
  # SQL that the agent wrote runs as whoever touches its table. So the Console reaches app schemas
  # only through the roles below, which cannot read accounts, approvals or queues.
  bulkhead_apps: {}
  bulkhead_staff: {logins: [console], acts_as: bulkhead_apps}
  bulkhead_reader: {logins: [console, agent]}
  bulkhead_reporter: {logins: [console]}
  # The reporter, for public columns alone. What it can compute may go live unattended.
  bulkhead_public: {logins: [console]}

# What PostgreSQL opens to everyone by default, and we close.
closed:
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
    bulkhead_agent:
      database: [CONNECT]
      schemas: {public: [USAGE]}
    bulkhead_apps:
      database: [CREATE, TEMPORARY]
    bulkhead_staff:
      database: [CONNECT]
    bulkhead_reader:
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
    bulkhead_agent:
      database: [CONNECT]
      schemas: {public: [USAGE]}

  console_site_db:
    bulkhead_site:
      database: [CONNECT]
      schemas: {public: [USAGE]}
    bulkhead_console:
      database: [CONNECT]
      schemas: {public: [USAGE]}
      tables:
        public.*: [SELECT, INSERT, UPDATE, DELETE]
    bulkhead_agent:
      database: [CONNECT]
      schemas: {public: [USAGE]}

  system_db:
    bulkhead_system:
      database: [CONNECT]
      schemas: {public: [USAGE]}
