-- Changes that left a trace, newest first, with what each did to which table.
SELECT c.id, began_at AS at, actor AS by, summary, erased, is_thinned, conversation, request, approved_by,
       taken.ids AS takes_back, CASE cardinality(taken.ids) WHEN 1 THEN taken.ids[1] END AS undoes,
       undone.undo_id AS undone_by,
       EXISTS (SELECT FROM bulkhead.alteration WHERE change_id = c.id) AS alters_schema,
       (SELECT max(r.undo_id) FROM bulkhead.reversal r
        WHERE r.change_id = c.id AND undone.undo_id IS NULL
          AND NOT EXISTS (SELECT FROM bulkhead.undone WHERE change_id = r.undo_id)) AS partly_undone_by,
       ARRAY(
           SELECT json_build_object('table', name, 'action', action, 'rows', NULL)::text
           FROM bulkhead.step WHERE change_id = c.id GROUP BY name, action ORDER BY min(id) LIMIT 100
       ) || ARRAY(
           SELECT json_build_object(
               'table', coalesce(CASE WHEN t.id IS NULL THEN r.name END,
                                 (SELECT spelled FROM bulkhead.object WHERE (known_id, kind) = (written.id, 'table')),
                                 quote_ident(t.app) || '.' || quote_ident(t.name), 'a table that is gone'),
               'action', CASE operation WHEN 'INSERT' THEN 'inserted' ELSE lower(operation) || 'd' END,
               'rows', rows)::text
           FROM (SELECT relation_id AS id, operation, sum(row_count) AS rows FROM bulkhead.chunk
                 WHERE change_id = c.id AND (operation, side) <> ('UPDATE', 'new') GROUP BY 1, 2) written
           LEFT JOIN bulkhead.relation r USING (id) LEFT JOIN bulkhead.trash t ON t.relation_id = r.id
           ORDER BY written.id, operation
       ) || ARRAY(
           -- Not the parts of what came or went whole, nor what a step above has told.
           WITH net AS (
               SELECT object_id, relation_id, min(phase) AS phase,
                      (array_agg(before ORDER BY phase))[1] AS before, (array_agg(after ORDER BY phase DESC))[1] AS after,
                      (array_agg(coalesce(after, before) ORDER BY phase DESC))[1] AS state
               FROM bulkhead.alteration WHERE change_id = c.id GROUP BY 1, 2),
           whole AS (SELECT object_id FROM net WHERE (before IS NULL OR after IS NULL) AND state ->> 'kind' <> 'schema')
           SELECT json_build_object(
               'table', coalesce((SELECT spelled FROM bulkhead.object WHERE (known_id, kind) = (relation_id, 'table')),
                                 state ->> 'spelled'),
               'action', CASE WHEN before IS NULL THEN 'made' WHEN after IS NULL THEN 'dropped'
                              WHEN (before -> 'name', before -> 'parent') <> (after -> 'name', after -> 'parent') THEN 'renamed'
                              ELSE 'altered' END,
               'rows', NULL,
               'object', concat(CASE state ->> 'kind' WHEN 'other' THEN state ->> 'variety' ELSE state ->> 'kind' END,
                                ' ', state ->> 'spelled'))::text
           FROM net
           WHERE coalesce(before, after) IS NOT NULL
             AND coalesce(state -> 'owned_by', state -> 'parent')::bigint NOT IN (TABLE whole)
             AND NOT ((state ? 'is_inherited' OR state @> '{"variety": "n"}')
                      AND EXISTS (SELECT FROM net other WHERE NOT (other.state ? 'is_inherited' OR other.state @> '{"variety": "n"}')))
             AND NOT ((before IS NULL OR after IS NULL) AND EXISTS (
                 SELECT FROM bulkhead.step s WHERE s.change_id = c.id
                 AND (state ->> 'kind', s.relation_id) IN (('schema', s.relation_id), ('table', net.relation_id))))
           ORDER BY phase, object_id LIMIT 100
       ) AS effects
FROM (SELECT * FROM bulkhead.change c
      WHERE (%(id)s::bigint IS NULL OR c.id = %(id)s)
        AND (%(before)s::bigint IS NULL OR c.id < %(before)s)
        AND (%(conversation)s::text IS NULL OR conversation = %(conversation)s)
        AND (%(apps)s::text[] IS NULL OR bulkhead.is_within(c.id, %(apps)s))
        AND (%(id)s IS NOT NULL OR (erased AND %(table)s::bigint IS NULL) OR EXISTS (
            SELECT FROM (SELECT change_id, relation_id FROM bulkhead.chunk
                         UNION ALL SELECT change_id, relation_id FROM bulkhead.step
                         UNION ALL SELECT change_id, relation_id FROM bulkhead.alteration) touched
            WHERE change_id = c.id AND (%(table)s IS NULL OR relation_id = %(table)s)))
      ORDER BY c.id DESC LIMIT %(limit)s) c
LEFT JOIN bulkhead.undone ON undone.change_id = c.id
LEFT JOIN bulkhead.approval ON approval.change_id = c.id
CROSS JOIN LATERAL (SELECT ARRAY(SELECT change_id FROM bulkhead.reversal WHERE undo_id = c.id ORDER BY id) AS ids) taken
ORDER BY c.id DESC
