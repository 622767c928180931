# For readers who may not see every column. These roles read the public and internal columns of app
# tables, and get the others as placeholders, through views that last for one statement.
roles:
  # Writes to every app table, and owns none.
  bulkhead_masked: {}
  bulkhead_masked_agent: {logins: [agent], acts_as: bulkhead_masked}
  bulkhead_masked_staff: {logins: [console], acts_as: bulkhead_masked}
  bulkhead_viewer: {logins: [console], acts_as: bulkhead_reporter}

databases:
  console_db:
    bulkhead_masked_agent: {database: [CONNECT]}
    bulkhead_masked_staff: {database: [CONNECT]}
    bulkhead_viewer: {database: [CONNECT]}
