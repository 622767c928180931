-- The event triggers that watch every schema change, by any client.

CREATE OR REPLACE FUNCTION bulkhead.log_schema_change(command text, app text, object text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    change_id bigint := bulkhead.current_change();
BEGIN
    PERFORM bulkhead.require_app(app);
    INSERT INTO bulkhead.schema_change (change_id, actor, command, app, object, statement)
    SELECT id, actor, command, app, object, left(bulkhead.current_statement(), 10000)
    FROM bulkhead.change WHERE id = change_id;
END $$;

-- The guard reads the catalog with SQL, which in an older snapshot would miss what a command does.
CREATE OR REPLACE FUNCTION bulkhead.require_fresh_snapshots() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'Change schemas in a READ COMMITTED transaction, which is the default.';
    END IF;
END $$;

-- Not a definer's function, since it asks who runs the command.
CREATE OR REPLACE FUNCTION bulkhead.before_query_command() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_user = 'bulkhead_apps' AND session_user ~ '^bulkhead_masked_' THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('%s reads tables, so it must be a statement of its own.', TG_TAG);
    END IF;
END $$;

-- A masked writer makes a table from a query with its own rights, and so from what it may read.
CREATE OR REPLACE FUNCTION bulkhead.take_over(tag text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    made record;
BEGIN
    FOR made IN
        SELECT DISTINCT object_type, object_identity FROM pg_event_trigger_ddl_commands() c
        JOIN pg_shdepend d ON (d.classid, d.objid, deptype) = (c.classid, c.objid, 'o')
        WHERE refobjid IN ('bulkhead_masked'::regrole, session_user::regrole) AND schema_name IS DISTINCT FROM 'pg_temp'
    LOOP
        IF tag NOT IN ('CREATE TABLE AS', 'SELECT INTO', 'CREATE MATERIALIZED VIEW', 'CREATE TYPE') THEN
            RAISE insufficient_privilege USING MESSAGE = format('%s must be a statement of its own.', tag);
        END IF;
        EXECUTE format('ALTER %s %s OWNER TO bulkhead_apps',
                       CASE tag WHEN 'CREATE TYPE' THEN 'TYPE' ELSE made.object_type END, made.object_identity);
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION bulkhead.after_command() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    problem text;
    scope oid[] := bulkhead.scope_of(
        ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands()
              -- A temporary table can be made the child of an app's.
              WHERE objid IS NOT NULL AND (schema_name IS DISTINCT FROM 'pg_temp'
                                           OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = objid)))
        || nullif(current_setting('bulkhead.dropped', true), '')::oid[]
        || ARRAY(SELECT top FROM bulkhead.object WHERE position IS NOT NULL));
BEGIN
    PERFORM set_config('bulkhead.dropped', '', true);
    PERFORM bulkhead.refuse_unguardable(scope);
    -- The commands inside it fire no event trigger of their own.
    IF TG_TAG = 'CREATE SCHEMA' AND EXISTS (SELECT FROM pg_event_trigger_ddl_commands() WHERE command_tag = 'GRANT') THEN
        RAISE insufficient_privilege USING MESSAGE = 'CREATE SCHEMA cannot hold a GRANT. Privileges follow the columns'' labels.';
    END IF;
    IF bulkhead.is_masked() THEN
        PERFORM bulkhead.require_plain_command(TG_TAG) WHERE bulkhead.is_limited_login();
        PERFORM bulkhead.take_over(TG_TAG);
        PERFORM set_config('bulkhead.tag', TG_TAG, true);
    END IF;
    -- The operator's grants are for `verify` to judge, and temporary objects are nobody's concern.
    IF scope = '{}' OR TG_TAG = 'REFRESH MATERIALIZED VIEW' THEN
        PERFORM bulkhead.discard_unneeded_copies();
        PERFORM bulkhead.describe_objects(scope, is_recorded => false, is_remade => false) WHERE scope <> '{}';
        RETURN;
    END IF;
    SELECT d.problem INTO problem FROM bulkhead.trigger_drift d JOIN bulkhead.relation USING (relid)
    WHERE relid = ANY (scope);
    IF FOUND THEN
        RAISE insufficient_privilege USING DETAIL = 'After this command, ' || problem,
            MESSAGE = 'The recording of changes for undo cannot be switched off.';
    END IF;
    PERFORM bulkhead.require_fresh_snapshots();
    PERFORM bulkhead.log_schema_change(command_tag, app, object_identity)
    FROM (SELECT DISTINCT command_tag, object_identity,
                 coalesce(schema_name, (SELECT nspname FROM pg_namespace
                                        WHERE object_type = 'schema' AND oid = objid)) AS app
          FROM pg_event_trigger_ddl_commands() WHERE command_tag = TG_TAG) AS commands
    WHERE app IS NULL OR app IN (SELECT nspname FROM bulkhead.app_schema);
    PERFORM bulkhead.discard_unneeded_copies();
    IF TG_TAG = 'COMMENT' THEN
        PERFORM bulkhead.describe_objects(scope, is_recorded => true, is_remade => false, only_id => id)
        FROM pg_event_trigger_ddl_commands() JOIN bulkhead.object USING (objid, objsubid, classid);
        IF FOUND THEN
            RETURN;
        END IF;
    END IF;
    PERFORM bulkhead.settle(
        -- What lies in a schema has a new name along with it.
        CASE TG_TAG WHEN 'ALTER SCHEMA' THEN bulkhead.with_dependants(scope) ELSE scope END,
        ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands() WHERE command_tag ~ '^(CREATE|SELECT)'),
        from_query => TG_TAG IN ('CREATE TABLE AS', 'SELECT INTO'));
END $$;

CREATE OR REPLACE FUNCTION bulkhead.refuse_unguardable(scope oid[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    problem text;
BEGIN
    SELECT format('The schema name %s is reserved for Bulkhead. Choose another.', nspname)
    FROM pg_namespace WHERE oid = ANY (scope) AND nspname ~ '^bulkhead($|_)' AND nspowner = 'bulkhead_apps'::regrole
    UNION ALL
    -- A parent's triggers see only the parent's columns of a child's rows.
    SELECT format('Changes to %s could not be undone under INHERITS. Use PARTITION BY instead.', name)
    FROM pg_inherits JOIN bulkhead.app_class c ON c.oid = ANY (ARRAY[inhrelid, inhparent])
    WHERE inhrelid = ANY (scope) AND relkind = 'r' AND NOT relispartition
    UNION ALL
    -- A policy reads any column with no privilege check, and can hide rows from undo.
    SELECT format('App tables cannot have row security, which %s would. Use labels instead.', name)
    FROM bulkhead.app_class WHERE oid = ANY (scope) AND relrowsecurity
    UNION ALL
    SELECT format('A crash would empty %s for good if it were UNLOGGED.', name)
    FROM bulkhead.app_class WHERE oid = ANY (scope) AND relkind = 'r' AND relpersistence = 'u'
    INTO problem;
    IF FOUND THEN
        RAISE feature_not_supported USING MESSAGE = problem;
    END IF;
END $$;
