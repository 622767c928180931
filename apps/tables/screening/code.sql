-- The apps' functions, and what calls them when a table is written. Unlike ../references.sql it
-- has PostgreSQL spell no expression, which would wait for a lock on the expression's table.
WITH routine AS (
    SELECT p.oid, proname, prosrc
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE nspowner = 'bulkhead_apps'::regrole)
SELECT 'function' AS kind, proname::text AS name, NULL::oid AS table_oid,
       prosrc || coalesce((
           SELECT string_agg(CASE WHEN relname IS NULL THEN format(' %I()', called.proname)
                                  ELSE format(' TABLE app.%I', relname) END, '')
           FROM pg_depend LEFT JOIN pg_class c ON (c.tableoid, c.oid) = (refclassid, refobjid)
           LEFT JOIN routine called ON (refclassid, refobjid) = ('pg_proc'::regclass, called.oid)
           WHERE (classid, objid) = ('pg_proc'::regclass, own.oid)
             AND coalesce(relname, called.proname) IS NOT NULL), '') AS text
FROM routine own
UNION ALL
SELECT CASE WHEN tgtype & 3 = 3 THEN 'before trigger' ELSE 'trigger' END, tgname, tgrelid,
       concat(quote_ident(proname), '() ',
              -- A function that is no app's, or is gone with its session, may read what it is told.
              (SELECT string_agg('new.' || quote_ident(argument), ' ')
               FROM unnest(string_to_array(encode(tgargs, 'escape'), '\000')) AS argument
               WHERE argument IN (SELECT attname::text FROM pg_attribute WHERE attrelid = tgrelid)),
              CASE WHEN coalesce(tgoldtable, tgnewtable) IS NOT NULL OR pronamespace::regnamespace::text ~ '^pg_temp'
                   THEN ' new.*' END)
FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
WHERE NOT tgisinternal AND pronamespace <> 'bulkhead'::regnamespace AND tgenabled <> 'D'
UNION ALL
SELECT 'rule', rulename, ev_class,
       concat('new.* ', (SELECT string_agg(format('TABLE app.%I', relname), ' ')
                         FROM pg_depend JOIN pg_class c ON (c.tableoid, c.oid) = (refclassid, refobjid)
                         WHERE (classid, objid) = (w.tableoid, w.oid)))
FROM pg_rewrite w WHERE rulename <> '_RETURN' AND ev_class >= 16384
UNION ALL
SELECT 'default', attname, adrelid, format('%I()', proname)
FROM pg_attrdef d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
JOIN pg_depend ON (classid, objid, refclassid) = (d.tableoid, d.oid, 'pg_proc'::regclass)
JOIN routine ON routine.oid = refobjid
