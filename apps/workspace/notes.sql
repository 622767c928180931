-- The changes worth a line: imports, undos, and whatever touched a schema or a label.
SELECT c.id, array_agg(DISTINCT s.command || ' ' || s.object) FILTER (WHERE s.id IS NOT NULL)
FROM bulkhead.change c LEFT JOIN bulkhead.schema_change s ON s.change_id = c.id
WHERE c.began_at > %(since)s
  AND (s.id IS NOT NULL OR c.summary ~ %(worded)s
       OR EXISTS (SELECT FROM bulkhead.step WHERE change_id = c.id))
GROUP BY c.id
