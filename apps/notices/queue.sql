-- Queues the committed changes of a table that are not queued yet, in the order of their last writes
-- to it. Each step of a cleanup sets `xid` and `began_at` anew, so it is queued again as it grows.
WITH followed AS (
    SELECT id AS object_id, known_id AS id FROM bulkhead.object
    WHERE kind = 'table' AND (known_id = %(table)s OR spelled = format('%%I.%%I', %(app)s::text, %(name)s::text)))
INSERT INTO notices_queuedmessage (destination_id, at, headline, link, change, table_id, is_complete, failed_reads)
SELECT %(to)s, began_at, '', format('/changes/%%s/', c.id), c.id, table_id, is_complete, 0
FROM bulkhead.change c, LATERAL (
    -- Where one table takes the place of another, the message is about the one that stays.
    SELECT relation_id AS table_id, max(position) AS position, bool_and(what <> 'unrecorded') AS is_complete
    FROM (SELECT relation_id, statement, '' FROM bulkhead.chunk WHERE change_id = c.id
          UNION ALL SELECT relation_id, phase, action FROM bulkhead.step WHERE change_id = c.id
          UNION ALL SELECT relation_id, phase, '' FROM bulkhead.alteration WHERE change_id = c.id
          UNION ALL SELECT unnest(erased_from), NULL, 'unrecorded'
          -- A partition has come or gone, with whatever rows it held.
          UNION ALL SELECT id, phase, 'unrecorded' FROM bulkhead.alteration, followed f
                    WHERE change_id = c.id AND before -> 'partition_of' IS DISTINCT FROM after -> 'partition_of'
                      AND to_jsonb(f.object_id) IN (before -> 'partition_of', after -> 'partition_of')
    ) AS records (relation_id, position, what)
    WHERE relation_id IN (SELECT id FROM followed) GROUP BY relation_id
    ORDER BY bool_or(what = 'trashed'), relation_id = %(latest)s DESC, relation_id DESC LIMIT 1) AS touched
WHERE xid >= %(oldest_xid)s::text::xid8 AND began_at >= %(since)s
  AND NOT EXISTS (SELECT FROM notices_queuedmessage WHERE (destination_id, change, at) = (%(to)s, c.id, began_at))
ORDER BY position, c.id
