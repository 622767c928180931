-- App tables and views with their columns and keys: all of them, or the one that is named.
SELECT c.oid, r.id, nspname AS app, relname AS name,
       CASE relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' ELSE 'table' END AS kind,
       relispartition AS is_partition,
       -- Not pg_partition_tree, which would wait for a lock on each part.
       (WITH RECURSIVE tree (oid) AS (
            SELECT c.oid UNION ALL SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid)
        SELECT sum(reltuples) FILTER (WHERE reltuples >= 0)::bigint FROM pg_class part
        WHERE part.relkind IN ('r', 'm') AND part.oid = ANY (ARRAY(TABLE tree))
       ) AS estimated_rows,
       coalesce(obj_description(c.oid, 'pg_class'), '') AS comment,
       ARRAY(
           SELECT json_build_object(
               'name', attname, 'type', format_type(atttypid, atttypmod),
               'bare_type', format_type(atttypid, -1), 'category', typcategory,
               'base_type', format_type(coalesce(nullif(typbasetype, 0), atttypid), -1),
               'stored_type', CASE typbasetype WHEN 0 THEN format_type(atttypid, atttypmod)
                                               ELSE format_type(typbasetype, typtypmod) END,
               'not_null', attnotnull, 'has_default', atthasdef OR attidentity <> '',
               'is_generated', attgenerated <> '',
               'is_computed', attgenerated <> '' OR attidentity = 'a',
               'members', ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = atttypid
                                ORDER BY enumsortorder),
               'label', known.label, 'label_is_decided', coalesce(known.decided, false),
               -- By way of JSON, since a backup of 0.1.0 is described too, and lacks these.
               'label_reason', coalesce(to_jsonb(known) ->> 'reason', ''),
               'id', in_root.id,
               'identity', coalesce((to_jsonb(in_root) ->> 'origin')::bigint, in_root.id))::text
           FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid
           LEFT JOIN bulkhead.attribute known ON (known.relation_id, known.attnum) = (r.id, a.attnum)
           LEFT JOIN bulkhead.attribute in_root ON (in_root.relation_id, in_root.name) = (root.id, known.name)
           WHERE attrelid = c.oid AND a.attnum > 0 AND NOT attisdropped ORDER BY a.attnum
       ) AS columns,
       ARRAY(
           SELECT attname::text FROM pg_constraint, unnest(conkey) WITH ORDINALITY k (attnum, place)
           JOIN pg_attribute a ON (attrelid, a.attnum) = (c.oid, k.attnum)
           WHERE conrelid = c.oid AND contype = 'p' ORDER BY place
       ) AS key,
       ARRAY(
           SELECT json_build_object(
               'source', json_build_object('app', source_app.nspname, 'name', source.relname),
               'target', json_build_object('app', target_app.nspname, 'name', target.relname),
               'columns', array_agg(own.attname ORDER BY place),
               'target_columns', array_agg(other.attname ORDER BY place))::text
           FROM pg_constraint fk
           CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY k (own, other, place)
           JOIN pg_attribute own ON (own.attrelid, own.attnum) = (conrelid, k.own)
           JOIN pg_attribute other ON (other.attrelid, other.attnum) = (confrelid, k.other)
           JOIN pg_class source ON source.oid = conrelid
           JOIN pg_class target ON target.oid = confrelid
           JOIN pg_namespace source_app ON source_app.oid = source.relnamespace
           JOIN pg_namespace target_app ON target_app.oid = target.relnamespace
           WHERE contype = 'f' AND conparentid = 0 AND c.oid IN (conrelid, confrelid)
           GROUP BY fk.oid, source_app.nspname, source.relname, target_app.nspname, target.relname
           ORDER BY fk.oid
       ) AS foreign_keys
FROM pg_class c
JOIN pg_namespace n ON n.oid = relnamespace
LEFT JOIN bulkhead.relation r ON r.relid = c.oid
LEFT JOIN bulkhead.relation root ON root.relid = r.root_relid
WHERE relkind IN ('r', 'p', 'v', 'm')
  AND nspname !~ '^(pg_|information_schema$|public$|bulkhead($|_))'
  AND (%(app)s::text IS NULL OR (nspname, relname) = (%(app)s::name, %(name)s::name))
ORDER BY nspname, relname
