-- The manifest's account of the app schemas and the trash.
SELECT ARRAY(SELECT nspname::text FROM bulkhead.app_schema ORDER BY 1) AS schemas,
       (SELECT coalesce(jsonb_object_agg(extname, nspname ORDER BY e.oid), '{}')
        FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace) AS extensions,
       ARRAY(
           SELECT concat(tableoid::oid, ' ', oid) FROM (
               SELECT tableoid, oid FROM pg_namespace
               UNION ALL SELECT tableoid, oid FROM pg_extension
               UNION ALL SELECT tableoid, oid FROM pg_event_trigger
               UNION ALL SELECT t.tableoid, t.oid FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid
                         WHERE pronamespace = 'bulkhead'::regnamespace) AS reserved
       ) AS reserved,
       ARRAY(
           SELECT name COLLATE "C" FROM bulkhead.app_class
           WHERE relkind IN ('r', 'p') AND NOT relispartition AND NOT is_trash ORDER BY 1
       ) AS tables,
       (SELECT coalesce(jsonb_agg(entry ORDER BY id DESC), '[]')
        FROM (SELECT t.id, app, name, is_copy, began_at AS at
              FROM bulkhead.trash t JOIN bulkhead.change c ON c.id = change_id) AS entry) AS trash
