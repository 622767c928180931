# The undo records, the trash and the labels. Nobody writes them except through a function.
databases:
  console_db:
    bulkhead_apps:
      schemas: {bulkhead: [USAGE]}
      tables:
        bulkhead.attribute: [SELECT]
        bulkhead.change: [SELECT]
        bulkhead.chunk: [SELECT]
        bulkhead.copied: ["INSERT (relid)"]
        bulkhead.relation: [SELECT]
        bulkhead.step: [SELECT]
        bulkhead.trash: [SELECT]
      functions:
        bulkhead.continue_change: [EXECUTE]
        bulkhead.open_change: [EXECUTE]
        bulkhead.raise_label: [EXECUTE]
        bulkhead.refuse_commit: [EXECUTE]
        bulkhead.restore_table: [EXECUTE]
        bulkhead.trash_table: [EXECUTE]
    bulkhead_reader:
      schemas: {bulkhead: [USAGE]}
      tables:
        bulkhead.attribute: [SELECT]
        bulkhead.change: [SELECT]
        bulkhead.chunk: ["SELECT (change_id, relation_id, operation, side, row_count)"]
        bulkhead.relation: [SELECT]
        bulkhead.schema_change: [SELECT]
        bulkhead.step: [SELECT]
        bulkhead.trash: [SELECT]
    # What takes an admin's decision is the Console's alone. None of it runs an app's SQL.
    bulkhead_console:
      schemas: {bulkhead: [USAGE]}
      functions:
        bulkhead.adopt_strays: [EXECUTE]
        bulkhead.erase_change: [EXECUTE]
        bulkhead.erase_table: [EXECUTE]
        bulkhead.erase_trash: [EXECUTE]
        bulkhead.expire: [EXECUTE]
        bulkhead.forget_deleted: [EXECUTE]
        bulkhead.set_label: [EXECUTE]
