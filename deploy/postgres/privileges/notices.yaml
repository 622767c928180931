# A webhook that follows a table is told when its columns and partitions change, too.
databases:
  console_db:
    bulkhead_console:
      tables:
        bulkhead.alteration: ["SELECT (change_id, relation_id, phase, before, after)"]
        bulkhead.object: ["SELECT (id, kind, known_id, spelled)"]
