-- What a schema holds, each as a table. pg_temp stands for this session's temporary schema.
SELECT relname AS name,
       coalesce((SELECT json_agg(json_build_object(
                            'name', attname, 'type', format_type(atttypid, atttypmod),
                            'not_null', attnotnull, 'default', pg_get_expr(adbin, adrelid)) ORDER BY attnum)
                 FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
                 WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped), '[]')::text AS columns,
       ARRAY(SELECT attname::text FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
             WHERE conrelid = c.oid AND contype = 'p' ORDER BY array_position(conkey, attnum)) AS key,
       relkind = 'r' AND NOT (relhastriggers OR relhasrules OR relrowsecurity OR relhassubclass)
           AND pg_relation_size(c.oid) = 0
           AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype NOT IN ('p', 'n'))
           AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND NOT indisprimary)
           AND NOT EXISTS (SELECT FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
                           WHERE attrelid = c.oid AND (attgenerated <> '' OR attcollation <> typcollation)) AS is_plain
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE %s = CASE n.oid WHEN pg_my_temp_schema() THEN 'pg_temp' ELSE nspname END AND relkind NOT IN ('i', 'I')
ORDER BY relname
