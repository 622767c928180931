# PostgreSQL checks the name under which an agent or a token writes or asks.
databases:
  console_db:
    bulkhead_apps: &writes
      functions:
        bulkhead.require_live_token: [EXECUTE]
    bulkhead_masked: *writes
    bulkhead_agent: &asks
      functions:
        bulkhead.file_check: [EXECUTE]
        bulkhead.file_request: [EXECUTE]
    bulkhead_console: *asks
