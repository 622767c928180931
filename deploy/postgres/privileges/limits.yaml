# For whoever may use only some apps. Each of these logins has numbered twins, such as
# bulkhead_viewer_3, which bulkhead.claim_login makes as they are needed. A twin has its login's
# limits and accounts, and that one's rights in one set of apps.
limited:
  logins:
    - bulkhead_viewer
    - bulkhead_agent_viewer
    - bulkhead_masked_agent
    - bulkhead_masked_proposal
    - bulkhead_masked_staff
    - bulkhead_reporter
  twins: 10
  # For each of the agent's twins. A shell could fill them all, so the server has room for that. The
  # Console opens a twin's session only in place of one of its login's.
  agent_connections: 4

roles:
  # The only role that a twin is a member of. It holds nothing in any app.
  bulkhead_limited: {}
  # The same for a twin of the reporter, which has no masks and does not write.
  bulkhead_limited_reporter: {}

databases:
  console_db:
    bulkhead_limited:
      database: [CONNECT, TEMPORARY]
      schemas: {bulkhead: [USAGE]}
      # Names, labels and counts. A label's reason may tell of another app's changes.
      tables:
        bulkhead.attribute: ["SELECT (id, relation_id, attnum, name, label, decided, origin)"]
        bulkhead.chunk: ["SELECT (change_id, relation_id, operation, side, row_count)"]
        bulkhead.relation: [SELECT]
        bulkhead.step: [SELECT]
      functions:
        bulkhead.allowed_apps: [EXECUTE]
        bulkhead.alterations_in: [EXECUTE]
        bulkhead.closed_columns: [EXECUTE]
        bulkhead.digest_key: [EXECUTE]
        bulkhead.is_harmless: [EXECUTE]
        bulkhead.lend_cells: [EXECUTE]
        bulkhead.lend_net_rows: [EXECUTE]
        bulkhead.lend_records: [EXECUTE]
        bulkhead.limit_change: [EXECUTE]
        bulkhead.mask: [EXECUTE]
        bulkhead.open_change: [EXECUTE]
        bulkhead.placeholders: [EXECUTE]
        bulkhead.possible_losses: [EXECUTE]
        bulkhead.prepare_as_owner: [EXECUTE]
        bulkhead.refuse_commit: [EXECUTE]
        bulkhead.require_live_token: [EXECUTE]
        bulkhead.require_own_reads: [EXECUTE]
        bulkhead.require_top_level: [EXECUTE]
        bulkhead.rises_if_unscreened: [EXECUTE]
        bulkhead.rows_lost: [EXECUTE]
        bulkhead.sha256: [EXECUTE]
        bulkhead.shield_sequences: [EXECUTE]
        bulkhead.table_state: [EXECUTE]
        bulkhead.tables_in: [EXECUTE]
        bulkhead.unmask: [EXECUTE]
        pg_catalog.pg_advisory_xact_lock: [EXECUTE]
    bulkhead_limited_reporter:
      database: [CONNECT]
      schemas: {bulkhead: [USAGE]}
      functions:
        bulkhead.allowed_apps: [EXECUTE]
        bulkhead.rises_if_unscreened: [EXECUTE]
    bulkhead_apps:
      functions:
        <<: &history
          bulkhead.apps_of_change: [EXECUTE]
          bulkhead.is_within: [EXECUTE]
        bulkhead.limit_change: [EXECUTE]
        bulkhead.require_own_reads: [EXECUTE]
    bulkhead_reader:
      functions:
        <<: *history
        bulkhead.claim_login: [EXECUTE]
