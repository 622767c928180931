-- The code in app schemas. Some is run by its name, and some by itself, when its table is written.
WITH app AS (SELECT oid FROM pg_namespace WHERE nspowner = 'bulkhead_apps'::regrole OR oid = pg_my_temp_schema()),
owned AS (SELECT oid, relname, relkind FROM pg_class WHERE relnamespace IN (TABLE app)),
code (kind, name, table_oid, text) AS (
    SELECT 'view', relname, NULL::oid, pg_get_viewdef(oid) FROM owned WHERE relkind = 'v'
    UNION ALL
    SELECT 'function', proname, NULL,
           concat_ws(E'\n', coalesce(pg_get_function_sqlbody(oid), prosrc), pg_get_expr(proargdefaults, 0),
                     (SELECT string_agg(refobjid::regproc::text, ' ') FROM pg_depend
                      WHERE prokind = 'a' AND objid = p.oid AND refclassid = p.tableoid))
    FROM pg_proc p WHERE pronamespace IN (TABLE app) AND prolang <> (SELECT oid FROM pg_language WHERE lanname = 'c')
    UNION ALL
    -- A row trigger that fires before the write can change what is written.
    SELECT CASE WHEN tgtype & 3 = 3 THEN 'before trigger' ELSE 'trigger' END, tgname, tgrelid,
           regexp_replace(pg_get_triggerdef(t.oid), '^.*? FOR EACH (ROW|STATEMENT)', '')
           || CASE WHEN coalesce(tgoldtable, tgnewtable) IS NULL THEN '' ELSE ' new.*' END
    FROM pg_trigger t JOIN owned ON owned.oid = tgrelid WHERE NOT tgisinternal
    UNION ALL
    SELECT 'rule', rulename, ev_class, pg_get_ruledef(w.oid)
    FROM pg_rewrite w JOIN owned ON owned.oid = ev_class WHERE rulename <> '_RETURN'
    UNION ALL
    SELECT CASE attgenerated WHEN '' THEN 'default' ELSE 'generated column' END, attname, adrelid,
           -- Given its table, it would wait for a lock on that. A default names no column.
           pg_get_expr(adbin, CASE attgenerated WHEN '' THEN 0 ELSE adrelid END)
    FROM pg_attrdef JOIN owned ON owned.oid = adrelid JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    WHERE adbin::text !~ '^\{CONST '
    UNION ALL
    SELECT 'check', conname, nullif(conrelid, 0), pg_get_expr(conbin, conrelid)
    FROM pg_constraint WHERE contype = 'c' AND connamespace IN (TABLE app)
    UNION ALL
    SELECT 'index', relname, indrelid, concat_ws(', ', pg_get_expr(indexprs, indrelid), pg_get_expr(indpred, indrelid))
    FROM pg_index JOIN owned ON owned.oid = indexrelid WHERE indexprs IS NOT NULL OR indpred IS NOT NULL
    UNION ALL
    -- These may run in any statement.
    SELECT 'default', typname, NULL, typdefault FROM pg_type
    WHERE typnamespace IN (TABLE app) AND typdefault IS NOT NULL
    UNION ALL
    SELECT 'cast', proname, NULL, castfunc::regproc::text
    FROM pg_cast JOIN pg_proc p ON p.oid = castfunc WHERE pronamespace IN (TABLE app)
    UNION ALL
    SELECT 'operator', oprname, NULL, oprcode::text FROM pg_operator WHERE oprnamespace IN (TABLE app)
)
SELECT kind, name::text, table_oid, coalesce(text, '') AS text FROM code
