-- The text of every view and function in app schemas, by name.
WITH app AS (SELECT oid FROM pg_namespace WHERE nspowner = 'bulkhead_apps'::regrole)
SELECT relname::text, coalesce(pg_get_viewdef(oid), '')
FROM pg_class WHERE relkind = 'v' AND relnamespace IN (TABLE app)
UNION ALL
SELECT proname::text, coalesce(pg_get_function_sqlbody(oid), prosrc)
FROM pg_proc WHERE pronamespace IN (TABLE app)
