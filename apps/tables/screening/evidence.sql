SELECT e.id, change_id AS change,
       -- It may have become a partition since.
       coalesce((SELECT root.id FROM bulkhead.relation r JOIN bulkhead.relation root ON root.relid = r.root_relid
                 WHERE r.id = relation_id), relation_id) AS table_id,
       relation_id, operation, attributes, caller, clearance, schema_mark,
       sent_at, relations::text, passed_by IS NOT DISTINCT FROM 'console' AS is_judged,
       -- Those that are long are fetched once for all the statements of their script.
       CASE WHEN octet_length(statement) <= 10000 THEN statement END AS short_statement,
       coalesce(c.actor, 'someone') AS actor, coalesce(c.by_agent, false) AS is_by_agent,
       coalesce(c.may_quote, false) AS may_quote, coalesce(c.is_opened, false) AS is_opened,
       c.restores IS NOT NULL AND caller = 'client' AS is_undo, c.restores AS undone_from
FROM bulkhead.evidence e
LEFT JOIN bulkhead.change c ON c.id = change_id
WHERE e.id = ANY (%s::bigint[]) ORDER BY e.id
