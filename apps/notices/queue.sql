-- Queues the committed changes of a table that are not queued yet, in the order of their last writes
-- to it. Each step of a cleanup sets `began_at` anew, so such a change is queued again as it grows.
INSERT INTO notices_queuedmessage (destination_id, at, headline, link, change, table_id)
SELECT %(to)s, began_at, '', format('/changes/%%s/', c.id), c.id, touched.relation_id
FROM bulkhead.change c, LATERAL (
    SELECT max(relation_id) AS relation_id, max(position) AS position
    FROM (SELECT change_id, relation_id, statement FROM bulkhead.chunk
          UNION ALL SELECT change_id, relation_id, phase FROM bulkhead.step
          UNION ALL SELECT change_id, relation_id, phase FROM bulkhead.alteration
    ) AS records (change_id, relation_id, position)
    WHERE change_id = c.id AND relation_id = ANY (%(tables)s::bigint[])) AS touched
WHERE began_at >= %(since)s AND touched.relation_id IS NOT NULL
  AND NOT EXISTS (SELECT FROM notices_queuedmessage WHERE (destination_id, change, at) = (%(to)s, c.id, began_at))
ORDER BY position, c.id
