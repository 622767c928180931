# A webhook that follows a table is told when its columns change, too.
databases:
  console_db:
    bulkhead_console:
      tables:
        bulkhead.alteration: ["SELECT (change_id, relation_id, phase)"]
