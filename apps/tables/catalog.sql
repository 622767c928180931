-- App tables and views with their columns and keys: all of them, or the one that is named.
-- Planning it costs more than running it, so it looks names up in subqueries and not by joins.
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
               'base_type', format_type(base.oid, -1), 'stored_type', format_type(base.oid, base.modifier),
               'not_null', attnotnull, 'has_default', atthasdef OR attidentity <> '',
               'is_generated', attgenerated <> '',
               'is_computed', attgenerated <> '' OR attidentity = 'a',
               'comment', coalesce(col_description(c.oid, a.attnum), ''),
               'members', ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = atttypid
                                ORDER BY enumsortorder),
               'label', known.label, 'label_is_decided', coalesce(known.decided, false),
               -- By way of JSON, since a backup of 0.1.0 is described too, and lacks these.
               'label_reason', coalesce(to_jsonb(known) ->> 'reason', ''),
               'id', in_root.id,
               'identity', coalesce((to_jsonb(in_root) ->> 'origin')::bigint, in_root.id))::text
           FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid
           -- A domain may rest on another.
           CROSS JOIN LATERAL (
               WITH RECURSIVE under (oid, modifier, depth) AS (
                   SELECT atttypid, atttypmod, 0
                   UNION ALL
                   SELECT typbasetype, typtypmod, depth + 1 FROM under JOIN pg_type USING (oid) WHERE typtype = 'd')
               SELECT oid, modifier FROM under ORDER BY depth DESC LIMIT 1) AS base
           LEFT JOIN bulkhead.attribute known ON (known.relation_id, known.attnum) = (r.id, a.attnum)
           LEFT JOIN bulkhead.attribute in_root ON (in_root.relation_id, in_root.name) = (root.id, known.name)
           WHERE attrelid = c.oid AND a.attnum > 0 AND NOT attisdropped ORDER BY a.attnum
       ) AS columns,
       ARRAY(
           SELECT (SELECT attname::text FROM pg_attribute WHERE (attrelid, attnum) = (c.oid, k))
           FROM unnest((SELECT conkey FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p')) AS k
       ) AS key,
       ARRAY(
           SELECT json_build_object(
               'source', (SELECT json_build_object('app', (SELECT nspname FROM pg_namespace WHERE oid = relnamespace),
                                                   'name', relname) FROM pg_class WHERE oid = conrelid),
               'target', (SELECT json_build_object('app', (SELECT nspname FROM pg_namespace WHERE oid = relnamespace),
                                                   'name', relname) FROM pg_class WHERE oid = confrelid),
               'columns', ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (conrelid, k))
                                FROM unnest(conkey) AS k),
               'target_columns', ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (confrelid, k))
                                       FROM unnest(confkey) AS k))::text
           FROM pg_constraint
           WHERE contype = 'f' AND conparentid = 0 AND c.oid IN (conrelid, confrelid) ORDER BY oid
       ) AS foreign_keys
FROM pg_class c
JOIN pg_namespace n ON n.oid = relnamespace
LEFT JOIN bulkhead.relation r ON r.relid = c.oid
LEFT JOIN bulkhead.relation root ON root.relid = r.root_relid
WHERE relkind IN ('r', 'p', 'v', 'm')
  AND nspname !~ '^(pg_|information_schema$|public$|bulkhead($|_))'
  AND (%(app)s::text IS NULL OR (nspname, relname) = (%(app)s::name, %(name)s::name))
ORDER BY nspname, relname
