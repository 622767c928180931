-- Changes that left a trace, newest first, with what each did to which table.
SELECT c.id, began_at AS at, actor AS by, summary, undoes, erased,
       (SELECT id FROM bulkhead.change WHERE undoes = c.id) AS undone_by,
       ARRAY(
           SELECT json_build_object('table', name, 'action', action, 'rows', NULL)::text
           FROM bulkhead.step WHERE change_id = c.id ORDER BY id
       ) || ARRAY(
           SELECT json_build_object(
               'table', coalesce(quote_ident(t.app) || '.' || quote_ident(t.name), r.name),
               'action', CASE operation WHEN 'INSERT' THEN 'inserted' ELSE lower(operation) || 'd' END,
               'rows', sum(row_count))::text
           FROM bulkhead.chunk JOIN bulkhead.relation r ON r.id = relation_id
           LEFT JOIN bulkhead.trash t USING (relation_id)
           WHERE chunk.change_id = c.id AND (operation, side) <> ('UPDATE', 'new')
           GROUP BY r.id, t.app, t.name, operation ORDER BY r.id, operation
       ) AS effects
FROM bulkhead.change c
WHERE (%(id)s::bigint IS NULL OR c.id = %(id)s)
  AND (%(before)s::bigint IS NULL OR c.id < %(before)s)
  AND (%(id)s IS NOT NULL OR (erased AND %(table)s::oid IS NULL) OR EXISTS (
      SELECT FROM (SELECT change_id, relation_id FROM bulkhead.chunk
                   UNION ALL SELECT change_id, relation_id FROM bulkhead.step) touched
      JOIN bulkhead.relation r ON r.id = relation_id
      WHERE change_id = c.id AND (%(table)s IS NULL OR relid = %(table)s)))
ORDER BY c.id DESC
LIMIT %(limit)s
