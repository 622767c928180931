# People and agents share logins, and PostgreSQL would let the SQL of one stop another's session.
closed:
  - pg_catalog.pg_cancel_backend
  - pg_catalog.pg_terminate_backend

databases:
  console_db:
    # A shell can still stop its own, after SET ROLE NONE.
    bulkhead_agent:
      functions:
        pg_catalog.pg_cancel_backend: [EXECUTE]
        pg_catalog.pg_terminate_backend: [EXECUTE]
    bulkhead_apps: &timed
      functions:
        bulkhead.end_own_session: [EXECUTE]
    bulkhead_reader: *timed
    bulkhead_reporter: *timed
    bulkhead_public: *timed
    bulkhead_viewer: *timed
    bulkhead_agent_viewer: *timed
    bulkhead_masked: *timed
    bulkhead_limited: *timed
    bulkhead_limited_reporter: *timed
