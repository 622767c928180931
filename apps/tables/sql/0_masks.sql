-- Masks: what a reader gets in place of a column that they may not see.
--
-- A masked role has no grant on such a column. It reads it through a temporary view, which the
-- superuser owns and which shows a keyed hash. The view's expressions run as whoever reads it, and
-- call only built-in functions.

-- The session's login or, if that is a limited one, the login that it is a twin of.
CREATE OR REPLACE FUNCTION bulkhead.base_login() RETURNS text
LANGUAGE sql AS $$
    SELECT rtrim(session_user, '_0123456789')
$$;

-- This session's SQL can read public and internal columns, and what its masks show.
CREATE OR REPLACE FUNCTION bulkhead.is_masked() RETURNS boolean
LANGUAGE sql AS $$
    SELECT bulkhead.base_login() IN ('bulkhead_masked_agent', 'bulkhead_masked_proposal', 'bulkhead_masked_staff',
                                     'bulkhead_viewer', 'bulkhead_agent_viewer')
$$;

-- Its masks have shown nothing more, so its own statements cannot copy a closed column. A trigger can.
CREATE OR REPLACE FUNCTION bulkhead.sees_only_open_columns() RETURNS boolean
LANGUAGE sql AS $$
    SELECT bulkhead.is_masked() AND current_setting('bulkhead.saw_closed', true) IS DISTINCT FROM 'on'
$$;

-- The client's statement, also where `as_owner` runs it.
CREATE OR REPLACE FUNCTION bulkhead.current_statement() RETURNS text
LANGUAGE sql AS $$
    SELECT coalesce(CASE WHEN bulkhead.is_masked() THEN nullif(current_setting('bulkhead.statement', true), '') END,
                    current_query())
$$;

-- SQL that someone typed is sent with no parameters, so it can never be a statement of this form.
CREATE OR REPLACE FUNCTION bulkhead.require_bound_call() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF current_query() !~ '^SELECT \* FROM bulkhead\.\w+\(\$1(, \$\d)*\)$' THEN
        RAISE insufficient_privilege USING MESSAGE = 'Only Bulkhead itself calls this function.';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION bulkhead.refuse_placeholders(written text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF (strpos(written, 'masked:') > 0 OR strpos(written, '6d61736b-6564') > 0)
       AND written ~ 'masked:[0-9a-f]{16}|6d61736b-6564-0000-' THEN
        RAISE USING ERRCODE = 'BH002',
            MESSAGE = 'This would store the placeholder of a masked value in place of the value.',
            HINT = 'Leave the masked columns out.';
    END IF;
END $$;

-- Those in effect. One ends with its agent's token, and shows nothing that the token's owner does not see.
CREATE OR REPLACE FUNCTION bulkhead.reveals() RETURNS SETOF bulkhead.reveal
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT reveal.* FROM bulkhead.reveal LEFT JOIN bulkhead.live_tokens() token ON name = agent
    WHERE agent = 'agent' OR (created_at <= at AND owner_role IS DISTINCT FROM 'viewer')
$$;

-- Whether a reader sees the column as it is. `in_conversation` is AGENT/CONVERSATION, or NULL for no agent.
CREATE OR REPLACE FUNCTION bulkhead.is_shown(
    known bulkhead.attribute, clearance bulkhead.label, in_conversation text
) RETURNS boolean LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF known.id IS NULL OR known.label <= clearance OR known.label = 'restricted' OR in_conversation IS NULL THEN
        RETURN coalesce(known.label <= clearance, false);
    END IF;
    -- Mostly there is none, and then reveals() need not be planned.
    RETURN EXISTS (SELECT FROM bulkhead.reveal) AND EXISTS (
        SELECT FROM bulkhead.reveals() JOIN bulkhead.attribute a ON a.id = attribute_id
        JOIN bulkhead.relation named ON named.id = a.relation_id
        JOIN bulkhead.relation part ON part.root_relid = named.root_relid
        WHERE (part.id, a.name) = (known.relation_id, known.name) AND agent = split_part(in_conversation, '/', 1)
          AND conversation IN ('', split_part(in_conversation, '/', 2)));
END $$;

-- The columns above the clearance, the trash's included, and whether each is masked.
CREATE OR REPLACE FUNCTION bulkhead.closed_columns(clearance bulkhead.label, in_conversation text)
RETURNS TABLE (table_oid oid, table_name text, name text, is_masked boolean, has_values boolean)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT relid, r.name, a.name, NOT bulkhead.is_shown(a, clearance, in_conversation), filled OR relkind = 'm'
    FROM bulkhead.attribute a JOIN bulkhead.relation r ON r.id = relation_id JOIN pg_class ON oid = relid
    WHERE label > clearance ORDER BY r.id, attnum
$$;

-- PostgreSQL's own sha256, at its true cost. The planner then hashes after a sort with a LIMIT, and
-- so only the rows that are returned.
CREATE OR REPLACE FUNCTION bulkhead.sha256(bytea) RETURNS bytea
LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE COST 50 AS 'sha256_bytea';

-- Equal values have equal text here, whatever their scale, padding or, in citext, case.
-- concat() runs no cast.
CREATE OR REPLACE FUNCTION bulkhead.placeholder_of(column_name name, type oid, is_opaque boolean)
RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    spelled text := CASE WHEN type IN (700, 701, 1700) THEN 'trim_scale(%1$I::numeric)'
                         WHEN type = 1042 THEN 'rtrim(%1$I)'
                         WHEN type = to_regtype('pg_catalog.citext') THEN 'lower(%1$I)' ELSE '%1$I' END;
    digits text := 'encode(substr(bulkhead.sha256((SELECT key FROM bulkhead.mask_key) || '
                   || 'convert_to(concat(' || spelled || '), ''UTF8'')), 1, 8), ''hex'')';
BEGIN
    RETURN format('CASE num_nulls(%1$I) WHEN 0 THEN '
                  || CASE WHEN is_opaque THEN '(''6d61736b65640000'' || ' || digits || ')::uuid'
                          ELSE '''masked:'' || ' || digits END || ' END AS %1$I', column_name);
END $$;

-- Not truly immutable. It is declared so that it runs as a statement is planned, before any row is read.
CREATE OR REPLACE FUNCTION bulkhead.require_top_level() RETURNS boolean
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    callers text;
BEGIN
    GET DIAGNOSTICS callers = PG_CONTEXT;
    IF strpos(callers, E'\n') > 0 THEN
        RAISE insufficient_privilege USING MESSAGE = 'A function cannot use this view.';
    END IF;
    RETURN true;
END $$;

-- Makes a temporary view over each named table that has closed columns. Of an app's own view it
-- gives the definition, which the caller builds on those views with no more than its own rights.
--
-- For 'writing', placeholders are uuids: a test such as `email NOT LIKE '%@%'` is then an error,
-- where on text it would hold for every row.
--
-- A 'target' also has the masked columns themselves, to be given values. Their names are random, so
-- a statement has them only where Bulkhead puts them. No function can use that view, and a column
-- that is not granted rules out `*` and the whole row.
CREATE OR REPLACE FUNCTION bulkhead.mask(
    apps text[], names text[], clearance bulkhead.label, in_conversation text, purpose text,
    system_columns text[] DEFAULT '{}'
) RETURNS TABLE (app text, name text, view_name text, masked text[], definition text)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
DECLARE
    found_table record;
    found_column record;
    terms text[];
    last_terms text[];
    granted text;
    shows_closed boolean;
    allowed text[] := bulkhead.allowed_apps();
BEGIN
    PERFORM bulkhead.require_bound_call();
    FOR place IN 1 .. cardinality(apps) LOOP
        app := apps[place];
        name := names[place];
        CONTINUE WHEN app ~ '^(pg_|information_schema$|public$|bulkhead($|_))' OR app <> ALL (allowed);
        SELECT oid, relkind INTO found_table FROM pg_class
        WHERE oid = to_regclass(format('%I.%I', app, name)) AND relkind IN ('r', 'p', 'm', 'v');
        CONTINUE WHEN NOT FOUND;
        view_name := CASE WHEN purpose = 'target' THEN gen_random_uuid()::text
                          WHEN to_regclass(format('pg_temp.%I', name)) IS NULL THEN name
                          ELSE 'mask ' || found_table.oid END;
        masked := '{}';
        definition := CASE found_table.relkind WHEN 'v' THEN pg_get_viewdef(found_table.oid) END;
        IF definition IS NOT NULL THEN
            RETURN NEXT;
            CONTINUE;
        END IF;

        terms := CASE purpose WHEN 'browsing' THEN '{tableoid, ctid}' ELSE '{}' END;
        last_terms := ARRAY(SELECT quote_ident(unnest(system_columns)));
        shows_closed := false;
        FOR found_column IN
            SELECT attname, atttypid, known.label, bulkhead.is_shown(known, clearance, in_conversation) AS is_shown
            FROM pg_attribute a LEFT JOIN bulkhead.attribute known ON known.attnum = a.attnum
             AND relation_id = (SELECT id FROM bulkhead.relation WHERE relid = found_table.oid)
            WHERE attrelid = found_table.oid AND a.attnum > 0 AND NOT attisdropped ORDER BY a.attnum
        LOOP
            IF found_column.is_shown THEN
                terms := terms || quote_ident(found_column.attname);
                shows_closed := shows_closed OR found_column.label > 'internal';
            ELSIF purpose = 'target' THEN
                masked := masked || found_column.attname::text;
                terms := terms || format('%I AS %I', found_column.attname, view_name || cardinality(masked));
                last_terms := last_terms || bulkhead.placeholder_of(found_column.attname, found_column.atttypid, true);
            ELSE
                terms := terms || bulkhead.placeholder_of(found_column.attname, found_column.atttypid, purpose = 'writing');
                masked := masked || found_column.attname::text;
            END IF;
        END LOOP;
        CONTINUE WHEN masked = '{}' AND NOT shows_closed AND purpose <> 'browsing';
        IF shows_closed THEN
            PERFORM set_config('bulkhead.saw_closed', 'on', true);
        END IF;
        EXECUTE format(CASE purpose WHEN 'target'
                       THEN 'CREATE TEMP VIEW %1$I AS SELECT %2$s, 0 AS %1$I FROM %3$I.%4$I '
                            'WHERE bulkhead.require_top_level() WITH CHECK OPTION'
                       ELSE 'CREATE TEMP VIEW %I AS SELECT %s FROM %I.%I' END,
                       view_name, array_to_string(terms || last_terms, ', '), app, name);
        granted := CASE purpose WHEN 'writing' THEN 'SELECT, UPDATE, DELETE' ELSE 'SELECT' END;
        IF purpose = 'target' THEN
            SELECT format('INSERT, UPDATE, SELECT (%s)', string_agg(quote_ident(attname), ', ')) INTO granted
            FROM pg_attribute WHERE attrelid = format('pg_temp.%I', view_name)::regclass AND attname <> view_name;
        END IF;
        EXECUTE format('GRANT %s ON pg_temp.%I TO %I', granted, view_name, current_setting('role'));
        RETURN NEXT;
    END LOOP;
END $$;

-- Only a table's owner can alter it, and the owner can read all of it. So a masked writer's change
-- of a schema is vetted first, and then run by the temporary function that this makes.
CREATE OR REPLACE FUNCTION bulkhead.prepare_as_owner(statement text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
BEGIN
    PERFORM bulkhead.require_bound_call();
    EXECUTE format(
        'CREATE FUNCTION pg_temp.as_owner() RETURNS void LANGUAGE plpgsql SECURITY DEFINER '
        'SET standard_conforming_strings = on SET bulkhead.statement = %L AS %L; '
        'ALTER FUNCTION pg_temp.as_owner() OWNER TO bulkhead_apps',
        statement, format('BEGIN EXECUTE %L; END', statement));
END $$;

-- Drops the masks, and whatever temporary function runs as the owner.
CREATE OR REPLACE FUNCTION bulkhead.unmask() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('DROP %s IF EXISTS %s CASCADE', CASE type WHEN 'view' THEN 'VIEW' ELSE 'ROUTINE' END, identity)
        FROM pg_depend, pg_identify_object(classid, objid, 0)
        WHERE (refclassid, refobjid) = ('pg_namespace'::regclass, pg_my_temp_schema())
          AND (EXISTS (SELECT FROM pg_class WHERE (tableoid, oid) = (classid, objid) AND relkind = 'v'
                       AND relowner = current_user::regrole)
               OR EXISTS (SELECT FROM pg_proc WHERE (tableoid, oid) = (classid, objid)
                          AND proowner = 'bulkhead_apps'::regrole))
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;

-- For the Console, once an admin has decided. A NULL conversation takes that agent's reveals back, or with
-- no agent everyone's.
CREATE OR REPLACE FUNCTION bulkhead.set_reveal(
    table_oid oid, column_name text, to_agent text, in_conversation text, actor text
) RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    WITH named AS (SELECT a.id FROM bulkhead.attribute a JOIN bulkhead.relation r ON r.id = relation_id
                   WHERE (relid, a.name) = (table_oid, column_name)),
         ended AS (DELETE FROM bulkhead.reveal WHERE attribute_id IN (TABLE named) AND in_conversation IS NULL
                   AND agent = coalesce(to_agent, agent))
    INSERT INTO bulkhead.reveal (attribute_id, agent, conversation, actor, at)
    SELECT id, to_agent, in_conversation, actor, clock_timestamp() FROM named WHERE in_conversation IS NOT NULL
    ON CONFLICT (attribute_id, agent, conversation) DO UPDATE SET actor = excluded.actor, at = excluded.at
$$;
