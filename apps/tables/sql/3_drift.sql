-- The state that app schemas must be in, as views of what differs from it. The guard repairs or
-- refuses each difference after every command, and `bulkhead verify` reports any that it finds.

-- The triggers are internal, as a foreign key's are. So pg_dump leaves them out, and an app's dump
-- loads anywhere.
CREATE OR REPLACE VIEW bulkhead.trigger_drift AS
SELECT c.oid AS relid,
       format('%s lacks its undo trigger %s.', c.name, wanted.name) AS problem,
       concat(
           (SELECT format('DROP TRIGGER %I ON %s; ', tgname, c.name) FROM pg_trigger
            WHERE (tgrelid, tgname) = (c.oid, wanted.name::name)),
           format('CREATE TRIGGER %1$I %2$s ON %3$s %4$s EXECUTE FUNCTION %5$s(); '
                  'UPDATE pg_trigger SET tgisinternal = true WHERE (tgrelid, tgname) = (%6$s, %1$L)',
                  wanted.name, event, c.name, referencing, function, c.oid)) AS repair
FROM bulkhead.app_class c,
     (VALUES ('bulkhead_insert', 'AFTER INSERT', 4, 'REFERENCING NEW TABLE new_rows', 'bulkhead.record_rows'::regproc),
             ('bulkhead_delete', 'AFTER DELETE', 8, 'REFERENCING OLD TABLE old_rows', 'bulkhead.record_rows'),
             ('bulkhead_update', 'AFTER UPDATE', 16, 'REFERENCING OLD TABLE old_rows NEW TABLE new_rows',
              'bulkhead.record_rows'),
             ('bulkhead_truncate', 'BEFORE TRUNCATE', 34, '', 'bulkhead.record_truncate')
     ) AS wanted (name, event, type, referencing, function)
WHERE relkind IN ('r', 'p')
  AND NOT EXISTS (SELECT FROM pg_trigger
                  WHERE (tgrelid, tgname, tgtype, tgfoid) = (c.oid, wanted.name::name, type, function)
                    AND tgenabled IN ('O', 'A') AND tgqual IS NULL AND tgisinternal);

-- With its owner's rights, a view or a function would hand any column to the reporter.
CREATE OR REPLACE VIEW bulkhead.invoker_drift AS
SELECT oid, format('The view %s reads with its owner''s rights.', name) AS problem,
       format('ALTER VIEW %s SET (security_invoker = true)', name) AS repair
FROM bulkhead.app_class
WHERE relkind = 'v' AND NOT coalesce('security_invoker=true' = ANY (reloptions), false)
UNION ALL
SELECT p.oid, format('The function %s runs with its owner''s rights.', p.oid::regprocedure),
       format('ALTER ROUTINE %s SECURITY INVOKER', p.oid::regprocedure)
FROM pg_proc p JOIN bulkhead.app_schema s ON s.oid = pronamespace
WHERE prosecdef;

CREATE OR REPLACE FUNCTION bulkhead.grant_drift_in(scope oid[])
RETURNS TABLE (is_stray boolean, problem text, repair text) LANGUAGE plpgsql STABLE AS $$
BEGIN RETURN QUERY
WITH schemas AS (SELECT * FROM bulkhead.app_schema WHERE oid = ANY (scope)),
classes AS (SELECT * FROM bulkhead.app_class WHERE oid = ANY (scope)),
-- NULL stands for every label, and for every app.
readers (role, highest, apps) AS (
    VALUES ('bulkhead_reader', NULL, NULL::text[]), ('bulkhead_reporter', 'internal'::bulkhead.label, NULL),
           ('bulkhead_public', 'public', NULL), ('bulkhead_viewer', 'internal', NULL), ('bulkhead_masked', 'internal', NULL),
           ('bulkhead_agent_viewer', 'internal', NULL)
    UNION ALL
    SELECT login, 'internal', apps FROM bulkhead.limited_login WHERE to_regrole(login) IS NOT NULL
),
writers AS (SELECT * FROM readers WHERE role ^@ 'bulkhead_masked'),
wanted (privilege, target, role) AS (
    SELECT 'USAGE', format('SCHEMA %I', nspname) COLLATE "default", role
    FROM schemas, readers WHERE NOT is_trash AND (nspname = ANY (apps)) IS NOT FALSE
    UNION ALL
    SELECT 'SELECT', name, role FROM classes, readers
    WHERE NOT is_trash AND relkind <> 'S' AND (highest IS NULL OR relkind = 'v') AND (nspname = ANY (apps)) IS NOT FALSE
    UNION ALL
    SELECT format('SELECT (%I)', a.name), c.name, role
    FROM classes c JOIN bulkhead.relation r ON r.relid = c.oid
    JOIN bulkhead.attribute a ON a.relation_id = r.id JOIN readers ON label <= highest
    WHERE NOT is_trash AND (nspname = ANY (apps)) IS NOT FALSE
    UNION ALL
    -- The masked writers. What they make passes to the apps' owner at once.
    SELECT 'CREATE', format('SCHEMA %I', nspname), role FROM schemas, writers
    WHERE NOT is_trash AND (nspname = ANY (apps)) IS NOT FALSE
    UNION ALL
    SELECT privilege, name, role FROM classes, writers,
           unnest(CASE relkind WHEN 'S' THEN '{USAGE, SELECT, UPDATE}' WHEN 'm' THEN '{}'
                  WHEN 'v' THEN '{INSERT, UPDATE, DELETE}'
                  ELSE '{INSERT, UPDATE, DELETE, TRUNCATE}'::text[] END) AS privilege
    WHERE NOT is_trash AND (nspname = ANY (apps)) IS NOT FALSE
),
entries (privilege, target, grantee) AS (
    SELECT privilege_type, format('SCHEMA %I', nspname) COLLATE "default", grantee
    FROM schemas, aclexplode(nspacl) WHERE grantee <> nspowner
    UNION ALL
    SELECT privilege_type, name, grantee
    FROM classes, aclexplode(relacl) WHERE grantee <> relowner
    UNION ALL
    SELECT format('%s (%I)', privilege_type, attname) COLLATE "default", name, grantee
    FROM classes c JOIN pg_attribute ON attrelid = c.oid AND NOT attisdropped,
         aclexplode(attacl)
),
held (privilege, target, role) AS (
    SELECT privilege, target, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    FROM entries
)
SELECT true AS is_stray,
       format('%s holds %s on %s against the %s.', role, string_agg(privilege, ', '), target,
              CASE WHEN role ~ '_\d+$' THEN 'labels or its limit to some apps' ELSE 'labels' END) AS problem,
       format('REVOKE %s ON %s FROM %s CASCADE', string_agg(privilege, ', '), target, role) AS repair
FROM (TABLE held EXCEPT TABLE wanted) AS stray GROUP BY role, target
UNION ALL
SELECT false, format('%s lacks %s on %s.', role, string_agg(privilege, ', '), target),
       format('GRANT %s ON %s TO %s', string_agg(privilege, ', '), target, role)
FROM (TABLE wanted EXCEPT TABLE held) AS missing GROUP BY role, target;
END $$;

CREATE OR REPLACE VIEW bulkhead.grant_drift AS SELECT * FROM bulkhead.grant_drift_in(bulkhead.whole_scope());

CREATE OR REPLACE FUNCTION bulkhead.apply_grants(scope oid[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    drift record;
    revoked boolean := false;
BEGIN
    LOCK bulkhead.limited_login IN ROW SHARE MODE;  -- So that none is made meanwhile.
    scope := bulkhead.close_foreign_keys(scope);
    FOR drift IN SELECT * FROM bulkhead.grant_drift_in(scope) ORDER BY is_stray DESC LOOP
        EXECUTE drift.repair;
        revoked := revoked OR drift.is_stray;
    END LOOP;
    -- Taking a privilege on a table takes it on the columns too.
    FOR drift IN SELECT * FROM bulkhead.grant_drift_in(scope) WHERE revoked LOOP
        EXECUTE drift.repair;
    END LOOP;
    PERFORM bulkhead.update_write_profiles(scope);
END $$;

-- Brings all of the above, and the registers, in step with the catalog. Callers run it as a replica, so
-- that its own commands fire no event trigger. Unlike a flag of our own, that setting is one that only
-- a superuser can change.
--
-- The planner's settings make each query look its rows up by index, and be planned once in a session.
CREATE OR REPLACE FUNCTION bulkhead.settle(
    scope oid[], made oid[] DEFAULT '{}', from_query boolean DEFAULT false, is_recorded boolean DEFAULT true
) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    statement text;
    is_remade boolean := bulkhead.identify_objects(scope);
BEGIN
    PERFORM bulkhead.forget_dropped(scope);
    PERFORM bulkhead.register_tables(scope, made);
    PERFORM bulkhead.revive_attributes(scope);
    PERFORM bulkhead.register_columns(scope, from_query);
    FOR statement IN SELECT repair FROM bulkhead.trigger_drift WHERE relid = ANY (scope)
                     UNION ALL SELECT repair FROM bulkhead.invoker_drift WHERE oid = ANY (scope) LOOP
        EXECUTE statement;
    END LOOP;
    PERFORM bulkhead.apply_grants(scope);
    PERFORM bulkhead.describe_objects(scope, is_recorded, is_remade);
END $$;

-- EXPLAIN ANALYZE CREATE TABLE … AS makes a table without firing any event trigger.
CREATE OR REPLACE FUNCTION bulkhead.adopt_strays() RETURNS void
LANGUAGE sql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
    SELECT bulkhead.settle(array_agg(oid), from_query => true, is_recorded => false) FROM bulkhead.app_class
    WHERE relkind IN ('r', 'm') AND oid NOT IN (SELECT relid FROM bulkhead.relation) HAVING count(*) > 0
$$;
