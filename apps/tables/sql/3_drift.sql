-- The state that app schemas must be in, as views of what differs from it. The guard repairs or
-- refuses each difference after every command, and `bulkhead verify` reports any that it finds.

CREATE OR REPLACE VIEW bulkhead.trigger_drift AS
SELECT c.oid AS relid,
       format('%s lacks its undo trigger %s.', c.name, wanted.name) AS problem,
       format('CREATE OR REPLACE TRIGGER %1$I %2$s ON %3$s %4$s EXECUTE FUNCTION %5$s(%6$s); '
              'ALTER TABLE ONLY %3$s ENABLE TRIGGER %1$I',
              wanted.name, event, c.name, referencing, function, arguments) AS repair
FROM bulkhead.app_class c,
     (VALUES ('bulkhead_insert', 'AFTER INSERT', 4, 'REFERENCING NEW TABLE new_rows',
              'bulkhead.record_rows'::regproc, '''new'''),
             ('bulkhead_delete', 'AFTER DELETE', 8, 'REFERENCING OLD TABLE old_rows',
              'bulkhead.record_rows', '''old'''),
             ('bulkhead_update', 'AFTER UPDATE', 16,
              'REFERENCING OLD TABLE old_rows NEW TABLE new_rows',
              'bulkhead.record_rows', '''old'', ''new'''),
             ('bulkhead_truncate', 'BEFORE TRUNCATE', 34, '', 'bulkhead.refuse_truncate', '')
     ) AS wanted (name, event, type, referencing, function, arguments)
WHERE relkind IN ('r', 'p')
  AND NOT EXISTS (SELECT FROM pg_trigger
                  WHERE (tgrelid, tgname, tgtype, tgfoid) = (c.oid, wanted.name::name, type, function)
                    AND tgenabled IN ('O', 'A') AND tgqual IS NULL);

-- With its owner's rights, a view or a function would hand any column to the reporter.
CREATE OR REPLACE VIEW bulkhead.invoker_drift AS
SELECT format('The view %s reads with its owner''s rights.', name) AS problem,
       format('ALTER VIEW %s SET (security_invoker = true)', name) AS repair
FROM bulkhead.app_class
WHERE relkind = 'v' AND NOT coalesce('security_invoker=true' = ANY (reloptions), false)
UNION ALL
SELECT format('The function %s runs with its owner''s rights.', p.oid::regprocedure),
       format('ALTER ROUTINE %s SECURITY INVOKER', p.oid::regprocedure)
FROM pg_proc p JOIN bulkhead.app_schema s ON s.oid = pronamespace
WHERE prosecdef;

CREATE OR REPLACE VIEW bulkhead.grant_drift AS
WITH readers (role, highest) AS (
    VALUES ('bulkhead_reader', NULL), ('bulkhead_reporter', 'internal'::bulkhead.label),
           ('bulkhead_public', 'public'), ('bulkhead_viewer', 'internal'), ('bulkhead_masked', 'internal')
),
wanted (privilege, target, role) AS (
    SELECT 'USAGE', format('SCHEMA %I', nspname) COLLATE "default", role
    FROM bulkhead.app_schema, readers WHERE NOT is_trash
    UNION ALL
    SELECT 'SELECT', name, role FROM bulkhead.app_class, readers
    WHERE NOT is_trash AND relkind <> 'S' AND (highest IS NULL OR relkind = 'v')
    UNION ALL
    SELECT format('SELECT (%I)', a.name), c.name, role
    FROM bulkhead.app_class c JOIN bulkhead.relation r ON r.relid = c.oid
    JOIN bulkhead.attribute a ON a.relation_id = r.id JOIN readers ON label <= highest
    WHERE NOT is_trash
    UNION ALL
    -- The masked writer. What it makes passes to the apps' owner at once.
    SELECT 'CREATE', format('SCHEMA %I', nspname), 'bulkhead_masked' FROM bulkhead.app_schema WHERE NOT is_trash
    UNION ALL
    SELECT privilege, name, 'bulkhead_masked' FROM bulkhead.app_class,
           unnest(CASE relkind WHEN 'S' THEN '{USAGE, SELECT, UPDATE}' WHEN 'm' THEN '{}'
                  WHEN 'v' THEN '{INSERT, UPDATE, DELETE}'
                  ELSE '{INSERT, UPDATE, DELETE, TRUNCATE}'::text[] END) AS privilege
    WHERE NOT is_trash
),
entries (privilege, target, grantee) AS (
    SELECT privilege_type, format('SCHEMA %I', nspname) COLLATE "default", grantee
    FROM bulkhead.app_schema, aclexplode(nspacl) WHERE grantee <> nspowner
    UNION ALL
    SELECT privilege_type, name, grantee
    FROM bulkhead.app_class, aclexplode(relacl) WHERE grantee <> relowner
    UNION ALL
    SELECT format('%s (%I)', privilege_type, attname) COLLATE "default", name, grantee
    FROM bulkhead.app_class c JOIN pg_attribute ON attrelid = c.oid AND NOT attisdropped,
         aclexplode(attacl)
),
held (privilege, target, role) AS (
    SELECT privilege, target, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    FROM entries
)
SELECT true AS is_stray,
       format('%s holds %s on %s against the labels.', role, string_agg(privilege, ', '), target) AS problem,
       format('REVOKE %s ON %s FROM %s CASCADE', string_agg(privilege, ', '), target, role) AS repair
FROM (TABLE held EXCEPT TABLE wanted) AS stray GROUP BY role, target
UNION ALL
SELECT false, format('%s lacks %s on %s.', role, string_agg(privilege, ', '), target),
       format('GRANT %s ON %s TO %s', string_agg(privilege, ', '), target, role)
FROM (TABLE wanted EXCEPT TABLE held) AS missing GROUP BY role, target;

CREATE OR REPLACE FUNCTION bulkhead.apply_grants() RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    drift record;
    revoked boolean := false;
BEGIN
    PERFORM bulkhead.close_foreign_keys();
    FOR drift IN SELECT * FROM bulkhead.grant_drift ORDER BY is_stray DESC LOOP
        EXECUTE drift.repair;
        revoked := revoked OR drift.is_stray;
    END LOOP;
    -- Taking a privilege on a table takes it on the columns too.
    FOR drift IN SELECT * FROM bulkhead.grant_drift WHERE revoked LOOP
        EXECUTE drift.repair;
    END LOOP;
END $$;

-- Callers run it as a replica, so that its own commands fire no event trigger. Unlike a flag of
-- our own, that setting is one that only a superuser can change.
CREATE OR REPLACE FUNCTION bulkhead.settle(made oid[] DEFAULT '{}', from_query boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    PERFORM bulkhead.forget_dropped();
    PERFORM bulkhead.register_tables(made);
    PERFORM bulkhead.register_columns(from_query);
    FOR statement IN SELECT repair FROM bulkhead.trigger_drift
                     UNION ALL SELECT repair FROM bulkhead.invoker_drift LOOP
        EXECUTE statement;
    END LOOP;
    PERFORM bulkhead.apply_grants();
END $$;

-- EXPLAIN ANALYZE CREATE TABLE … AS makes a table without firing any event trigger.
CREATE OR REPLACE FUNCTION bulkhead.adopt_strays() RETURNS void
LANGUAGE sql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
    SELECT bulkhead.settle(from_query => true)
    WHERE EXISTS (SELECT FROM bulkhead.app_class WHERE relkind IN ('r', 'm')
                  AND oid NOT IN (SELECT relid FROM bulkhead.relation))
$$;
