# The undo records, the trash and the labels. Nobody writes them except through a function.
databases:
  console_db:
    bulkhead_apps:
      schemas: {bulkhead: [USAGE]}
      tables:
        <<: &history
          bulkhead.alteration: [SELECT]
          bulkhead.attribute: [SELECT]
          bulkhead.change: [SELECT]
          bulkhead.import_settings: [SELECT]
          bulkhead.leftover: [SELECT]
          bulkhead.object: [SELECT]
          bulkhead.relation: [SELECT]
          bulkhead.reversal: [SELECT]
          bulkhead.step: [SELECT]
          bulkhead.trash: [SELECT]
          bulkhead.undone: [SELECT]
        bulkhead.chunk: [SELECT]
        bulkhead.copied: ["INSERT (relid)"]
        bulkhead.schema_change: ["SELECT (change_id, command, app, object)"]
      functions:
        bulkhead.await_objects: [EXECUTE]
        bulkhead.begin_copy: [EXECUTE]
        bulkhead.begin_undo: [EXECUTE]
        bulkhead.can_be_moved: [EXECUTE]
        bulkhead.cells_of: [EXECUTE]
        bulkhead.continue_change: [EXECUTE]
        bulkhead.dependants_of: [EXECUTE]
        bulkhead.end_phase: [EXECUTE]
        bulkhead.events_query: [EXECUTE]
        bulkhead.finish_copy: [EXECUTE]
        bulkhead.finish_undo: [EXECUTE]
        bulkhead.forget_suspended: [EXECUTE]
        bulkhead.in_sequence: [EXECUTE]
        bulkhead.key_of: [EXECUTE]
        bulkhead.lend_copy: [EXECUTE]
        bulkhead.net_rows: [EXECUTE]
        bulkhead.note_truncate: [EXECUTE]
        bulkhead.position_of: [EXECUTE]
        bulkhead.prepare_for_loss: [EXECUTE]
        bulkhead.save_truncated: [EXECUTE]
        bulkhead.tree_of: [EXECUTE]
        bulkhead.open_change: [EXECUTE]
        bulkhead.raise_label: [EXECUTE]
        bulkhead.refuse_commit: [EXECUTE]
        bulkhead.remember_import: [EXECUTE]
        bulkhead.remembered_label: [EXECUTE]
        bulkhead.restore_table: [EXECUTE]
        bulkhead.trash_table: [EXECUTE]
    bulkhead_reader:
      schemas: {bulkhead: [USAGE]}
      tables:
        <<: *history
        bulkhead.chunk: ["SELECT (change_id, relation_id, statement, operation, side, row_count)"]
        bulkhead.schema_change: [SELECT]
      functions:
        bulkhead.position_of: [EXECUTE]
        bulkhead.remembered_label: [EXECUTE]
        bulkhead.rises_if_unscreened: [EXECUTE]
    bulkhead_reporter: &asks_if_screened
      schemas: {bulkhead: [USAGE]}
      functions:
        bulkhead.rises_if_unscreened: [EXECUTE]
    bulkhead_public: *asks_if_screened
    # The agent's processes screen as this login itself. The Console judges again what they pass.
    bulkhead_agent:
      schemas: {bulkhead: [USAGE]}
      tables: &screening
        bulkhead.attribute: [SELECT]
        bulkhead.change: [SELECT]
        bulkhead.chunk: [SELECT]
        bulkhead.evidence: [SELECT]
        bulkhead.former_attribute: [SELECT]
        bulkhead.relation: [SELECT]
        bulkhead.reveal: ["SELECT (attribute_id)"]
        bulkhead.rise: [SELECT]
        bulkhead.schema_change: ["SELECT (id, command, object)"]
        bulkhead.trash: [SELECT]
      functions:
        bulkhead.close_column: [EXECUTE]
        bulkhead.labels_of_namesakes: [EXECUTE]
        bulkhead.note_filling: [EXECUTE]
        bulkhead.pass_evidence: [EXECUTE]
    # What takes an admin's decision is the Console's alone. None of it runs an app's SQL.
    bulkhead_console:
      schemas: {bulkhead: [USAGE]}
      tables:
        <<: *screening
        bulkhead.rise: [SELECT, "UPDATE (notes)"]
      functions:
        bulkhead.adopt_strays: [EXECUTE]
        bulkhead.close_column: [EXECUTE]
        bulkhead.erase_change: [EXECUTE]
        bulkhead.erase_table: [EXECUTE]
        bulkhead.erase_trash: [EXECUTE]
        bulkhead.expire: [EXECUTE]
        bulkhead.forget_deleted: [EXECUTE]
        bulkhead.labels_of_namesakes: [EXECUTE]
        bulkhead.note_filling: [EXECUTE]
        bulkhead.pass_evidence: [EXECUTE]
        bulkhead.set_label: [EXECUTE]
        bulkhead.table_version: [EXECUTE]
        bulkhead.thin_out: [EXECUTE]
        bulkhead.whole_copies: [EXECUTE]
