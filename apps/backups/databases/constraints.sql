-- Every CHECK in the app schemas and the trash, as the statements that remove it and bring it back.
SELECT format('%s on %s', quote_ident(conname), holder) AS title,
       format('ALTER %s %s DROP CONSTRAINT %I', kind, holder, conname) AS remove,
       format('ALTER %s %s ADD CONSTRAINT %I %s', kind, holder, conname, pg_get_constraintdef(c.oid)) AS add,
       format('COMMENT ON CONSTRAINT %I ON %s %s IS %L', conname, nullif(kind, 'TABLE'), holder,
              obj_description(c.oid, 'pg_constraint')) AS comment
FROM pg_constraint c JOIN pg_namespace n ON n.oid = connamespace,
     LATERAL (SELECT 'TABLE', conrelid::regclass::text WHERE conrelid <> 0
              UNION ALL SELECT 'DOMAIN', contypid::regtype::text WHERE contypid <> 0) AS h (kind, holder)
WHERE contype = 'c' AND coninhcount = 0 AND nspowner = 'bulkhead_apps'::regrole
ORDER BY c.oid
