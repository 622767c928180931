# Only the operator may use these logins, so that no superuser touches what the agent wrote.
roles:
  # Dumps. It reads everything, the trash included, and writes nothing.
  bulkhead_backup:
    {logins: [operator], acts_as: pg_read_all_data, connections: 20, temp_files: 20GB}
  # Restores a table beside the live one.
  bulkhead_staff: {logins: [operator]}

databases:
  console_db:
    bulkhead_backup: {database: [CONNECT]}
    # The trash lets go of a table once a backup holds it.
    bulkhead_console:
      functions:
        bulkhead.expire_trash: [EXECUTE]
        bulkhead.overdue_trash: [EXECUTE]
  site_db:
    bulkhead_backup: {database: [CONNECT]}
  console_site_db:
    bulkhead_backup: {database: [CONNECT]}
  system_db:
    bulkhead_backup: {database: [CONNECT]}
