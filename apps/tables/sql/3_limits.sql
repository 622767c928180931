-- Limits to some apps.
--
-- Typed SQL runs under a limited login: a numbered twin of a masked login, such as bulkhead_viewer_3,
-- which has that one's grants in one set of apps only. What runs as the apps' owner is held to the
-- apps of its change, where its rows and alterations are recorded.

CREATE OR REPLACE FUNCTION bulkhead.is_limited_login() RETURNS boolean
LANGUAGE sql AS $$
    SELECT session_user <> bulkhead.base_login()
$$;

-- NULL if this session, and its change, may use every app.
CREATE OR REPLACE FUNCTION bulkhead.allowed_apps() RETURNS text[]
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF bulkhead.is_limited_login() THEN
        RETURN coalesce((SELECT apps FROM bulkhead.limited_login WHERE login = session_user), '{}');
    END IF;
    RETURN (SELECT apps FROM bulkhead.change WHERE xid = pg_current_xact_id_if_assigned() AND began_at = now());
END $$;

-- A limit that has been set stays.
CREATE OR REPLACE FUNCTION bulkhead.limit_change(allowed text[]) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    UPDATE bulkhead.change SET apps = allowed WHERE id = bulkhead.change_so_far() AND apps IS NULL
$$;

CREATE OR REPLACE FUNCTION bulkhead.require_app(app text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    -- Only the guard can enter the trash, where it keeps what a command loses.
    IF app <> ALL (bulkhead.allowed_apps()) AND app !~ '^bulkhead_trash_' THEN
        RAISE USING ERRCODE = 'BH003', SCHEMA = app, MESSAGE = format('This change may not touch %I.', app);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION bulkhead.require_table(table_oid oid) RETURNS void
LANGUAGE sql AS $$
    SELECT bulkhead.require_app(nspname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = table_oid
$$;

-- Before a commit. A trigger, a default or a rule may have run as the owner, and copied from another app.
--
-- A foreign key's check scans that app's table too, and only the kind of lock tells the two apart.
CREATE OR REPLACE FUNCTION bulkhead.require_own_reads() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    allowed text[] := bulkhead.allowed_apps();
    scanned oid[] := ARRAY(SELECT coalesce(indrelid, c.oid) FROM pg_class c LEFT JOIN pg_index ON indexrelid = c.oid
                           WHERE c.oid >= 16384 AND pg_stat_get_xact_numscans(c.oid) > 0);
BEGIN
    PERFORM bulkhead.require_app(nspname)
    FROM bulkhead.app_class c,
         LATERAL (SELECT ARRAY(SELECT mode FROM pg_locks WHERE (pid, relation) = (pg_backend_pid(), c.oid)) AS locks) held
    WHERE c.oid = ANY (scanned) AND nspname <> ALL (allowed)
      AND CASE WHEN 'ShareRowExclusiveLock' = ANY (locks) THEN false  -- A key to it was added, and validated.
               WHEN 'AccessShareLock' = ANY (locks) THEN true
               WHEN 'AccessExclusiveLock' = ANY (locks) THEN false  -- A key to it was dropped.
               ELSE NOT EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND c.oid IN (conrelid, confrelid)) END;
END $$;

-- `what` finishes "… may use only crm, and so may not".
CREATE OR REPLACE FUNCTION bulkhead.refuse_limited(what text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE USING ERRCODE = 'BH003', MESSAGE = 'This takes the use of every app.', DETAIL = what;
END $$;

-- The twin of `base` for these apps, or NULL if every twin is in use for others.
--
-- One that is taken over is dropped and made anew, so a session that has just got in as the old one
-- holds nothing.
CREATE OR REPLACE FUNCTION bulkhead.claim_login(base text, wanted text[]) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica SET lock_timeout = '10s' AS $$
DECLARE
    twins text[] := ARRAY(SELECT base || '_' || n FROM generate_series(1, bulkhead.max_app_sets()) n);
    chosen text;
BEGIN
    PERFORM bulkhead.require_bound_call();
    IF (session_user::text, base) NOT IN (
        ('bulkhead_agent_reader', 'bulkhead_masked_agent'), ('bulkhead_agent_reader', 'bulkhead_agent_viewer'),
        ('bulkhead_staff_reader', 'bulkhead_masked_proposal'), ('bulkhead_staff_reader', 'bulkhead_reporter'),
        ('bulkhead_staff_reader', 'bulkhead_masked_staff'), ('bulkhead_staff_reader', 'bulkhead_viewer')) THEN
        RAISE insufficient_privilege USING MESSAGE = format('%s cannot log in as %s.', session_user, base);
    END IF;
    FOR is_locked IN 0 .. 1 LOOP
        SELECT login INTO chosen FROM bulkhead.limited_login JOIN pg_roles ON rolname = login
        WHERE login = ANY (twins) AND apps = wanted;
        IF FOUND THEN
            RETURN chosen;
        END IF;
        -- Waits for open changes of schemas and labels, whose grants would miss the new login.
        LOCK bulkhead.limited_login IN EXCLUSIVE MODE;
    END LOOP;

    SELECT twin INTO chosen FROM unnest(twins) WITH ORDINALITY AS each (twin, n)
    LEFT JOIN bulkhead.limited_login ON login = twin AND to_regrole(twin) IS NOT NULL
    WHERE NOT EXISTS (SELECT FROM pg_stat_activity WHERE usename = twin)
    ORDER BY made_at NULLS FIRST, n LIMIT 1;
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF to_regrole(chosen) IS NOT NULL THEN
        EXECUTE format('DROP OWNED BY %1$I; DROP ROLE %1$I', chosen);
    END IF;
    EXECUTE (SELECT format('CREATE ROLE %1$I LOGIN INHERIT CONNECTION LIMIT %2$s IN ROLE %4$I; '
                           'ALTER ROLE %1$I SET temp_file_limit = %3$L', chosen,
                           CASE session_user WHEN 'bulkhead_agent_reader' THEN bulkhead.agent_twin_connections() ELSE rolconnlimit END,
                           option_value,
                           CASE base WHEN 'bulkhead_reporter' THEN 'bulkhead_limited_reporter' ELSE 'bulkhead_limited' END)
             FROM pg_roles, pg_options_to_table(rolconfig) WHERE (rolname, option_name) = (base::name, 'temp_file_limit'));
    IF base = 'bulkhead_reporter' THEN
        EXECUTE format('ALTER ROLE %I SET log_min_messages = fatal', chosen);
    END IF;
    DELETE FROM bulkhead.limited_login WHERE login = chosen OR to_regrole(login) IS NULL;
    INSERT INTO bulkhead.limited_login (login, apps) VALUES (chosen, wanted);
    PERFORM bulkhead.apply_grants(ARRAY(SELECT oid FROM bulkhead.app_schema WHERE nspname = ANY (wanted)
                                        UNION ALL SELECT oid FROM bulkhead.app_class WHERE nspname = ANY (wanted)));
    RETURN chosen;
END $$;

-- Whether it is built in and reads no table, so that it does the same for whoever comes to run it.
CREATE OR REPLACE FUNCTION bulkhead.is_harmless(called pg_catalog.pg_proc) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT called.pronamespace = 'pg_catalog'::regnamespace AND (called.provolatile = 'i' OR called.proname ~ (
        '^(now|(clock|statement|transaction)_timestamp|age|date(_part|_trunc|_add|_subtract)?|time(stamp)?(tz)?|timezone'
        '|extract|make_timestamptz|overlaps|generate_series|to_(char|date|number|timestamp)|money|numeric'
        '|concat(_ws)?|format|length|array_to_string|quote_(literal|nullable)|convert_(from|to)|unaccent'
        '|(row_|array_)?to_jsonb?|jsonb?_(agg|object_agg|build_array|build_object|to_record|to_recordset)'
        '|to_tsvector|(plain|phrase|websearch_)?to_tsquery|ts_headline'
        '|random|gen_random_(uuid|bytes)|uuid_generate_v[14]|uuidv[47])$'))
$$;

-- The parsed expressions and queries of an object, which run as whoever touches it.
CREATE OR REPLACE FUNCTION bulkhead.code_of(o bulkhead.object) RETURNS SETOF text
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE code (tree) AS (
        SELECT * FROM (
            SELECT adbin::text FROM pg_attrdef
            WHERE oid = o.objid OR (adrelid, adnum) = (o.objid, o.objsubid) AND o.kind = 'column'
            UNION ALL SELECT conbin::text FROM pg_constraint WHERE oid = o.objid
            UNION ALL SELECT concat(indexprs, indpred) FROM pg_index
                      WHERE indexrelid IN (o.objid, (SELECT conindid FROM pg_constraint WHERE oid = o.objid AND contype = 'x'))
            UNION ALL SELECT partexprs::text FROM pg_partitioned_table WHERE (partrelid, 0) = (o.objid, o.objsubid)
            UNION ALL SELECT ev_action::text FROM pg_rewrite WHERE (ev_class, 0, rulename) = (o.objid, o.objsubid, '_RETURN')) own
        UNION
        SELECT ev_action::text FROM code, regexp_matches(tree, ':relid (\d+)', 'g') AS read
        JOIN pg_rewrite ON (ev_class, rulename) = (read[1]::oid, '_RETURN')
        JOIN pg_class c ON c.oid = ev_class AND relkind = 'v')
    TABLE code
$$;

-- Another name for text or numeric, as a column of files or of money has. It runs no code.
CREATE OR REPLACE FUNCTION bulkhead.is_bare_domain(type_oid oid) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM pg_type WHERE oid = type_oid AND typbasetype IN ('text'::regtype, 'numeric'::regtype)
                   AND typdefaultbin IS NULL AND NOT EXISTS (SELECT FROM pg_constraint WHERE contypid = type_oid))
$$;

-- For each alteration. What a limited writer's SQL makes must not reach another app later either, when
-- it runs with someone else's rights. An undo only puts back what was there.
CREATE OR REPLACE FUNCTION bulkhead.require_allowed(o bulkhead.object, before jsonb, after jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF bulkhead.allowed_apps() IS NULL THEN
        RETURN;
    END IF;
    PERFORM bulkhead.require_app(name) FROM bulkhead.object WHERE id IN ((before -> 'app')::bigint, (after -> 'app')::bigint);
    IF after IS NULL OR NOT bulkhead.is_limited_login() THEN
        RETURN;
    ELSIF o.kind IN ('function', 'trigger', 'rule', 'statistics', 'other')
          OR (o.kind = 'type' AND after ->> 'variety' <> 'e' AND NOT bulkhead.is_bare_domain(o.objid)) THEN
        PERFORM bulkhead.refuse_limited(format('make or alter the %s %s', o.kind, after ->> 'spelled'));
    END IF;
    PERFORM bulkhead.require_app(app.name),
            CASE WHEN needed.kind IN ('function', 'other') THEN bulkhead.refuse_limited(format('use %s in a definition', needed.spelled)) END
    FROM bulkhead.object needed JOIN bulkhead.object app ON app.id = needed.app_id
    WHERE after -> 'needs' @> to_jsonb(needed.id) AND (before -> 'needs' @> to_jsonb(needed.id)) IS NOT TRUE
      AND needed.id IN (SELECT jsonb_array_elements(after -> 'needs')::bigint);
    IF before IS NOT NULL AND (before -> 'definition', before -> 'generated') IS NOT DISTINCT FROM (after -> 'definition', after -> 'generated') THEN
        RETURN;
    END IF;
    -- pg_depend has no record of what is built in.
    PERFORM bulkhead.require_table(read[1]::oid) FROM bulkhead.code_of(o) tree, regexp_matches(tree, ':relid (\d+)', 'g') AS read;
    PERFORM bulkhead.refuse_limited(format('use the function %s in a definition', proname))
    FROM bulkhead.code_of(o) tree,
         regexp_matches(tree, ':(funcid|aggfnoid|winfnoid|opfuncid) (\d+)(?: [^{}]*?:args \(\{(\w+) )?', 'g') AS called
    JOIN pg_proc p ON p.oid = called[2]::oid
    WHERE NOT bulkhead.is_harmless(p)
      -- A sequence that is given as a constant is among the needs.
      AND (pronamespace = 'pg_catalog'::regnamespace
           AND (called[1] = 'opfuncid' OR (proname, called[3]) = ('nextval', 'CONST'))) IS NOT TRUE;
END $$;

-- For each command of a limited login, also on temporary objects.
CREATE OR REPLACE FUNCTION bulkhead.require_plain_command(tag text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF tag = 'CREATE DOMAIN' AND (SELECT bool_and(bulkhead.is_bare_domain(objid)) FROM pg_event_trigger_ddl_commands()) THEN
        RETURN;
    ELSIF tag !~ ('^((CREATE|ALTER|DROP) (TABLE|INDEX|SEQUENCE|TYPE|VIEW|MATERIALIZED VIEW)|(CREATE|DROP) SCHEMA'
                  '|CREATE TABLE AS|SELECT INTO|REFRESH MATERIALIZED VIEW|COMMENT|CREATE EXTENSION)$') THEN
        PERFORM bulkhead.refuse_limited(format('run %s', tag));
    END IF;
END $$;

-- The apps whose rows or schemas a change touched. A table counts for the app that it is in now, too.
CREATE OR REPLACE FUNCTION bulkhead.apps_of_change(target bigint) RETURNS text[]
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(
        WITH tables (id) AS (
            SELECT relation_id FROM bulkhead.chunk WHERE change_id = target
            UNION SELECT relation_id FROM bulkhead.step WHERE change_id = target AND action <> 'copied'
            UNION SELECT relation_id FROM bulkhead.alteration WHERE change_id = target
            UNION SELECT unnest(erased_from) FROM bulkhead.change WHERE id = target)
        SELECT name FROM bulkhead.object WHERE id = ANY (ARRAY(
            SELECT app_id FROM tables JOIN bulkhead.object ON known_id = tables.id AND kind = 'table'
            UNION SELECT (state -> 'app')::bigint FROM bulkhead.alteration, unnest(ARRAY[before, after]) state WHERE change_id = target))
        UNION SELECT app FROM bulkhead.trash WHERE change_id = target
        UNION SELECT app FROM bulkhead.schema_change WHERE change_id = target AND app !~ '^bulkhead_trash_');
END $$;

-- Whether someone with these apps may see the change. NULL is all apps.
CREATE OR REPLACE FUNCTION bulkhead.is_within(target bigint, allowed text[]) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT allowed IS NULL OR coalesce(
        coalesce(nullif(bulkhead.apps_of_change(target), '{}'), (SELECT apps FROM bulkhead.change WHERE id = target)) <@ allowed, false)
$$;
