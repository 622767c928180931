-- The columns of some app tables. A partition's are named as those of its table.
WITH RECURSIVE beneath (view_oid, relid, attnum) AS (
    SELECT oid, oid, 0 FROM pg_class WHERE oid = ANY (%(oids)s::oid[]) AND relkind = 'm'
    UNION
    SELECT view_oid, refobjid, refobjsubid FROM beneath
    JOIN pg_rewrite w ON ev_class = relid AND rulename = '_RETURN'
    JOIN pg_depend ON (classid, objid, refclassid) = (w.tableoid, w.oid, 'pg_class'::regclass)
)
SELECT r.relid, own.attnum, root.name, a.name, a.label::text, coalesce(a.origin, a.id),
       -- What a materialized view was computed from. Whoever opened it has judged the closed ones.
       ARRAY(SELECT coalesce(source.origin, source.id) FROM beneath
             JOIN bulkhead.relation source_table USING (relid)
             JOIN bulkhead.attribute source
               ON (source.relation_id, source.attnum) = (source_table.id, beneath.attnum)
             WHERE view_oid = r.relid AND source.label <= 'internal')
FROM bulkhead.relation r
JOIN bulkhead.attribute own ON own.relation_id = r.id
JOIN bulkhead.relation root ON root.relid = r.root_relid
JOIN bulkhead.attribute a ON (a.relation_id, a.name) = (root.id, own.name)
WHERE r.relid = ANY (%(oids)s::oid[])
ORDER BY root.name, a.attnum
