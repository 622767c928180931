-- Counts, because transactions do not commit in the order of their numbers. A view may read any table.
WITH own AS (SELECT c.oid, relkind FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
             WHERE (nspname, relname) = (%s::name, %s::name)),
     read AS (SELECT id, relid FROM bulkhead.relation
              WHERE (SELECT relkind = 'v' FROM own) OR root_relid IN (
                  SELECT root_relid FROM bulkhead.relation WHERE relid IN (
                      SELECT oid FROM own UNION ALL
                      SELECT confrelid FROM pg_constraint WHERE conrelid = (SELECT oid FROM own))))
SELECT left(md5(concat_ws(' ', count(*), max(statement), (SELECT count(id) FROM bulkhead.schema_change),
                          (SELECT sum(pg_relation_filenode(relid)::bigint) FROM read))), 16)
FROM bulkhead.chunk WHERE relation_id = ANY (ARRAY(SELECT id FROM read))
