-- The top of each partition tree, with its columns as they are now.
SELECT r.id, r.name, r.filled, t.id IS NOT NULL AS is_trashed,
       coalesce((SELECT relispopulated FROM pg_class WHERE oid = r.relid), false) AS is_populated,
       parts.oids, parts.names AS part_names,
       ARRAY(
           SELECT json_build_object(
               'id', a.id, 'name', a.name, 'type', a.type, 'label', label, 'decided', decided,
               'category', typcategory, 'names', names, 'sources', sources,
               'lowered_from', lowered_from, 'lowered_at', lowered_at,
               'is_revealed', a.id IN (SELECT attribute_id FROM bulkhead.reveal),
               'refers_to', ARRAY(
                   SELECT other.id FROM pg_constraint, unnest(conkey, confkey) AS k (own, other),
                        bulkhead.relation target, bulkhead.attribute other
                   WHERE (conrelid, contype, k.own) = (r.relid, 'f', a.attnum) AND target.relid = confrelid
                     AND (other.relation_id, other.attnum) = (target.id, k.other)))::text
           FROM bulkhead.attribute a JOIN pg_attribute p ON (attrelid, p.attnum) = (r.relid, a.attnum)
           JOIN pg_type ON pg_type.oid = atttypid
           WHERE a.relation_id = r.id ORDER BY a.attnum
       ) AS columns
FROM bulkhead.relation r
LEFT JOIN bulkhead.trash t ON t.relation_id = r.id
CROSS JOIN LATERAL (
    SELECT array_agg(relid) AS oids, array_agg(name) AS names
    FROM bulkhead.relation WHERE root_relid = r.relid) parts
WHERE r.relid = r.root_relid
  AND (r.id = ANY (%(ids)s::bigint[])
       OR r.id IN (SELECT relation_id FROM bulkhead.attribute
                   WHERE label >= 'confidential' OR id IN (SELECT attribute_id FROM bulkhead.reveal)))
