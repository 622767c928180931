-- The commands that would give an app more rights than its own.

-- An app's dump repeats the grants that its labels gave, and must load. So in a session that is set
-- up as pg_dump sets one up, those are let through, and put back to what the labels say before anyone
-- can see them. Any session can look like that, and gains only a command that does nothing.
CREATE OR REPLACE FUNCTION bulkhead.around_grant() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
DECLARE
    scope oid[];
BEGIN
    IF session_user = 'bulkhead_db' THEN
        RETURN;
    ELSIF TG_EVENT = 'ddl_command_start' THEN
        IF TG_TAG IN ('GRANT', 'REVOKE') AND NOT bulkhead.is_masked()
           AND (current_setting('row_security'), current_setting('check_function_bodies')) = ('off', 'off') THEN
            RETURN;
        END IF;
    ELSIF NOT EXISTS (SELECT FROM pg_event_trigger_ddl_commands() WHERE object_type NOT IN ('SCHEMA', 'TABLE', 'SEQUENCE')) THEN
        PERFORM bulkhead.require_fresh_snapshots();
        -- PostgreSQL does not say which objects were meant. They are among those whose row is this new.
        scope := ARRAY(SELECT oid FROM pg_namespace WHERE age(xmin) <= 0
                       UNION SELECT oid FROM pg_class WHERE age(xmin) <= 0
                       UNION SELECT attrelid FROM pg_attribute WHERE age(xmin) <= 0);
        IF bulkhead.has_only_readers_grants(scope) THEN
            PERFORM bulkhead.apply_grants(scope);
            RETURN;
        END IF;
    END IF;
    RAISE insufficient_privilege USING
        MESSAGE = 'Privileges in app schemas follow the columns'' labels, and are not granted by hand.',
        CONSTRAINT = 'grants_follow_labels',
        HINT = 'To show data to visitors, write a page with a report and run `bulkhead page submit`.';
END $$;

-- Whether the owner has all its rights, and only the roles that labels concern have others, with no grant option.
CREATE OR REPLACE FUNCTION bulkhead.has_only_readers_grants(scope oid[]) RETURNS boolean
LANGUAGE sql AS $$
    SELECT NOT EXISTS (
        SELECT FROM (
            SELECT nspacl, nspowner, 'n' FROM bulkhead.app_schema WHERE oid = ANY (scope)
            UNION ALL
            SELECT relacl, relowner, CASE relkind WHEN 'S' THEN 's' ELSE 'r' END FROM bulkhead.app_class WHERE oid = ANY (scope)
            UNION ALL
            SELECT attacl, NULL, NULL FROM bulkhead.app_class JOIN pg_attribute ON attrelid = oid WHERE oid = ANY (scope)
        ) AS held (acl, owner, kind)
        WHERE NOT acl @> (acldefault(kind::"char", owner))[1]
           OR EXISTS (SELECT FROM aclexplode(nullif(acl, '{}'))
                      WHERE is_grantable OR (grantee IS DISTINCT FROM owner AND grantee::regrole::text
                                             !~ '^bulkhead_(reader|reporter(_\d+)?|public|masked|(agent_)?viewer(_\d+)?|masked_\w+_\d+)$')))
$$;

-- CREATE EXTENSION IF NOT EXISTS may find an extension, and never install one.
--
-- An event trigger is not told which one is meant, so the text only words the refusal. The guard is
-- that the command runs as the bare login, which lacks the CREATE on the database that installing takes.
CREATE OR REPLACE FUNCTION bulkhead.around_extension() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    role_before text := nullif(current_setting('bulkhead.role_before', true), '');
    could_install boolean := has_database_privilege(current_database(), 'CREATE');
    is_missing boolean;
BEGIN
    IF session_user = 'bulkhead_db' THEN
        RETURN;
    ELSIF TG_EVENT = 'ddl_command_end' THEN
        PERFORM set_config('role', role_before, true), set_config('bulkhead.role_before', '', true)
        WHERE role_before IS NOT NULL;
        RETURN;
    END IF;
    SELECT bool_or(lower(named[1]) NOT IN (SELECT extname FROM pg_extension)) INTO is_missing
    FROM regexp_matches(regexp_replace(current_query(), '--[^\n]*|/\*([^*]|\*(?!/))*\*/', ' ', 'g'),
                        'create\s+extension\s+(?:if\s+not\s+exists\s+)?"?([\w-]+)', 'gi') AS named
    WHERE lower(named[1]) <> 'if';
    -- A masked writer gets here as the owner only after its own rights were not enough.
    IF is_missing OR (could_install AND session_user ~ '^bulkhead_masked_') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'An extension installs as the superuser, so only the operator may add one.',
            HINT = format('These are installed: %s.',
                          (SELECT string_agg(extname, ', ' ORDER BY extname) FROM pg_extension));
    ELSIF could_install THEN
        PERFORM set_config('bulkhead.role_before', current_setting('role'), true);
        PERFORM set_config('role', 'none', true);
    END IF;
END $$;

DROP EVENT TRIGGER IF EXISTS bulkhead_before_command;
CREATE EVENT TRIGGER bulkhead_before_command ON ddl_command_start
WHEN TAG IN ('GRANT', 'REVOKE', 'ALTER DEFAULT PRIVILEGES')
EXECUTE FUNCTION bulkhead.around_grant();
DROP FUNCTION IF EXISTS bulkhead.before_command();

DROP EVENT TRIGGER IF EXISTS bulkhead_after_grant;
CREATE EVENT TRIGGER bulkhead_after_grant ON ddl_command_end
WHEN TAG IN ('GRANT', 'REVOKE') EXECUTE FUNCTION bulkhead.around_grant();

DROP EVENT TRIGGER IF EXISTS bulkhead_before_extension;
CREATE EVENT TRIGGER bulkhead_before_extension ON ddl_command_start
WHEN TAG IN ('CREATE EXTENSION') EXECUTE FUNCTION bulkhead.around_extension();

DROP EVENT TRIGGER IF EXISTS bulkhead_after_extension;
CREATE EVENT TRIGGER bulkhead_after_extension ON ddl_command_end
WHEN TAG IN ('CREATE EXTENSION') EXECUTE FUNCTION bulkhead.around_extension();
