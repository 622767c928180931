# For readers who may not see every column. These roles read the public and internal columns of app
# tables, and get the others as placeholders, through views that last for one statement.
roles:
  bulkhead_viewer: {logins: [console], connections: 20, temp_files: 10GB}
  # The same, for an agent that may only read.
  bulkhead_agent_viewer: {logins: [agent], connections: 15, temp_files: 10GB}
  # Writes to every app table, and owns none.
  bulkhead_masked: {}
  bulkhead_masked_agent:
    {logins: [agent], acts_as: bulkhead_masked, connections: 20, temp_files: 10GB}
  # For SQL that the agent has proposed. The guard takes it for the agent.
  bulkhead_masked_proposal:
    {logins: [console], acts_as: bulkhead_masked, connections: 10, temp_files: 10GB}
  bulkhead_masked_staff:
    {logins: [console], acts_as: bulkhead_masked, connections: 20, temp_files: 10GB}

app_schemas:
  bulkhead_viewer: [USAGE, SELECT]
  bulkhead_agent_viewer: [USAGE, SELECT]
  bulkhead_masked: [USAGE, CREATE, SELECT, INSERT, UPDATE, DELETE, TRUNCATE]

databases:
  console_db:
    bulkhead_masked_agent: {database: [CONNECT]}
    bulkhead_masked_proposal: {database: [CONNECT]}
    bulkhead_masked_staff: {database: [CONNECT]}
    bulkhead_viewer: &views
      database: [CONNECT, TEMPORARY]
      schemas: {bulkhead: [USAGE], bulkhead_analytics: [USAGE]}
      tables:
        bulkhead.attribute: [SELECT]
        bulkhead.relation: [SELECT]
        bulkhead_analytics.signals: [SELECT]
      functions:
        bulkhead.closed_columns: [EXECUTE]
        bulkhead.mask: [EXECUTE]
        bulkhead.sha256: [EXECUTE]
        bulkhead.rises_if_unscreened: [EXECUTE]
        bulkhead.table_state: [EXECUTE]
    bulkhead_agent_viewer: *views
    bulkhead_masked:
      database: [TEMPORARY]
      schemas: {bulkhead: [USAGE], bulkhead_analytics: [USAGE]}
      tables:
        bulkhead.attribute: [SELECT]
        bulkhead.chunk: ["SELECT (change_id, relation_id, operation, side, row_count)"]
        bulkhead.relation: [SELECT]
        bulkhead.step: [SELECT]
        bulkhead_analytics.signals: [SELECT]
      functions:
        bulkhead.closed_columns: [EXECUTE]
        bulkhead.mask: [EXECUTE]
        bulkhead.sha256: [EXECUTE]
        bulkhead.open_change: [EXECUTE]
        bulkhead.prepare_as_owner: [EXECUTE]
        bulkhead.refuse_commit: [EXECUTE]
        bulkhead.require_top_level: [EXECUTE]
        bulkhead.rises_if_unscreened: [EXECUTE]
        bulkhead.unmask: [EXECUTE]
        pg_catalog.pg_advisory_xact_lock: [EXECUTE]
    bulkhead_apps:
      functions:
        bulkhead.closed_columns: [EXECUTE]
        bulkhead.mask: [EXECUTE]
        bulkhead.sha256: [EXECUTE]
        bulkhead.refuse_placeholders: [EXECUTE]
        bulkhead.unmask: [EXECUTE]
    bulkhead_reader:
      functions:
        bulkhead.table_state: [EXECUTE]
        bulkhead.reveals: [EXECUTE]
        bulkhead.closed_columns: [EXECUTE]
    bulkhead_console:
      functions:
        bulkhead.set_reveal: [EXECUTE]
