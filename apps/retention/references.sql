-- The foreign keys that lead to a table, or to any that deleting from it cascades to.
WITH RECURSIVE keys AS (
    SELECT conrelid, confrelid, conkey, confkey, confdeltype,
           coalesce(pg_partition_root(conrelid), conrelid)::oid AS source_oid,
           coalesce(pg_partition_root(confrelid), confrelid)::oid AS target_oid
    FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
),
reached (oid) AS (
    SELECT %(table)s::oid
    UNION
    SELECT source_oid FROM keys JOIN reached ON target_oid = reached.oid WHERE confdeltype = 'c'
)
SELECT source_oid, conrelid::regclass::text AS source, target_oid, confrelid::regclass::text AS target,
       CASE WHEN confdeltype = 'c' THEN 'deleted'
            WHEN confdeltype IN ('n', 'd') THEN 'detached' ELSE 'blocking' END AS effect,
       (SELECT string_agg('source.' || quote_ident(own.attname) || ' = target.' || quote_ident(other.attname), ' AND ')
        FROM unnest(conkey, confkey) AS k (own, other)
        JOIN pg_attribute own ON (own.attrelid, own.attnum) = (conrelid, k.own)
        JOIN pg_attribute other ON (other.attrelid, other.attnum) = (confrelid, k.other)) AS condition
FROM keys WHERE target_oid IN (TABLE reached)
ORDER BY source, condition
