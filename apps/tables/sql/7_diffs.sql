-- What a change did, for apps/tables/diffs. These work inside that change too, under any role.
--
-- They give values unmasked, so each is for a bound call only, and each view for the top level only.
-- A view's query runs as whoever reads it, so the superuser still reads no app table.

CREATE OR REPLACE FUNCTION bulkhead.alterations_in(target bigint) RETURNS SETOF bulkhead.alteration
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT bulkhead.require_bound_call();
    SELECT * FROM bulkhead.alteration WHERE change_id = target ORDER BY phase, object_id;
$$;

-- An object as it was before this statement or phase. NULL if it did not exist.
CREATE OR REPLACE FUNCTION bulkhead.state_before(o bulkhead.object, place bigint) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    (SELECT before FROM bulkhead.alteration WHERE object_id = o.id AND phase >= place ORDER BY phase LIMIT 1)
    UNION ALL
    -- A table that went to the trash before objects were recorded has never had a state.
    SELECT coalesce(o.state, (
        SELECT jsonb_build_object('name', name, 'type', type) FROM bulkhead.attribute
        WHERE (id, o.kind) = (o.known_id, 'column') AND NOT EXISTS (SELECT FROM bulkhead.alteration WHERE object_id = o.id)))
    WHERE NOT EXISTS (SELECT FROM bulkhead.alteration WHERE object_id = o.id AND phase >= place)
$$;

-- The built-in type whose text the named one has. NULL if there is none.
CREATE OR REPLACE FUNCTION bulkhead.built_in_type(spelled text) RETURNS oid
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE bases (oid) AS (
        SELECT to_regtype(spelled)::oid UNION ALL SELECT typbasetype FROM pg_type JOIN bases USING (oid) WHERE typtype = 'd')
    SELECT min(oid) FROM bases WHERE oid < 16384
$$;

-- The column, with the label that holds for the values that it had at that time. Whoever has lowered
-- its label since did not see those, and a column that has gone may have a successor that has risen.
CREATE OR REPLACE FUNCTION bulkhead.attribute_since(o bulkhead.object, since timestamptz) RETURNS bulkhead.attribute
LANGUAGE plpgsql STABLE AS $$
DECLARE
    known bulkhead.attribute;
BEGIN
    SELECT * INTO known FROM bulkhead.attribute WHERE id = o.known_id;
    IF NOT FOUND THEN
        known := jsonb_populate_record(NULL::bulkhead.attribute, o.known);
    END IF;
    known.label := greatest(
        coalesce(known.label, 'restricted'), CASE WHEN known.lowered_at > since THEN known.lowered_from END,
        CASE WHEN o.state IS NULL
             THEN bulkhead.remembered_label(coalesce(known.origin, known.id), known.names[cardinality(known.names)], since) END);
    RETURN known;
END $$;

-- Whether the undo records tell all that became of the table's rows after `place`: up to `until`, or now.
CREATE OR REPLACE FUNCTION bulkhead.is_traceable(t bulkhead.object, target bigint, place bigint, until bigint)
RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT NOT EXISTS (SELECT FROM bulkhead.change WHERE id >= target AND t.known_id = ANY (erased_from))
       AND NOT EXISTS (
           SELECT FROM bulkhead.alteration JOIN bulkhead.change c ON c.id = change_id
           WHERE phase > place AND (phase < until) IS NOT FALSE
             -- Its copy has gone, or a partition has.
             AND (relation_id = t.known_id AND c.erased AND (is_rewritten OR after IS NULL)
                  OR ((before -> 'partition_of')::bigint = t.id) IS TRUE <> (((after -> 'partition_of')::bigint = t.id) IS TRUE)))
$$;

-- The tables whose rows or values the change touched. diffs/tables.py says what each key means.
CREATE OR REPLACE FUNCTION bulkhead.tables_in(target bigint, clearance bulkhead.label, in_conversation text)
RETURNS SETOF text LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT bulkhead.require_bound_call();

    WITH touches (id, place, action) AS (
        SELECT relation_id, statement, operation FROM bulkhead.chunk WHERE change_id = target
        UNION SELECT relation_id, phase, action FROM bulkhead.step WHERE change_id = target AND action <> 'copied'
        UNION SELECT original_id, phase, 'copied' FROM bulkhead.trash WHERE change_id = target AND is_copy
        UNION SELECT relation_id, phase, 'altered' FROM bulkhead.alteration
              WHERE change_id = target AND coalesce(before, after) ->> 'kind' = 'column'),
    spans AS (
        SELECT id, min(place) AS first, max(place) AS last,
               array_agg(action ORDER BY place) FILTER (WHERE action IN ('made', 'restored', 'trashed')) AS steps,
               count(*) FILTER (WHERE action IN ('INSERT', 'UPDATE', 'DELETE')) AS statements
        FROM touches GROUP BY id HAVING bool_or(action <> 'altered'))
    SELECT jsonb_build_object(
        'id', s.id, 'is_made', coalesce(steps[1] <> 'trashed', false),
        'is_dropped', coalesce(steps[cardinality(steps)] = 'trashed', false),
        'name', coalesce(bulkhead.state_before(t, bulkhead.position_of(target) + 1) ->> 'spelled',
                         bulkhead.state_before(t, first) ->> 'spelled',
                         (SELECT min(name) FROM bulkhead.step WHERE (change_id, relation_id) = (target, s.id)), t.spelled, r.name),
        'statements', statements, 'oid', r.relid::bigint,
        'recorded', (SELECT coalesce(jsonb_object_agg(operation, rows), '{}') FROM (
            SELECT operation, sum(row_count) AS rows FROM bulkhead.chunk
            WHERE (change_id, relation_id) = (target, s.id) AND (operation, side) <> ('UPDATE', 'new') GROUP BY 1) each),
        'key', coalesce((SELECT min(key) FROM bulkhead.chunk WHERE (change_id, relation_id) = (target, s.id)),
                        bulkhead.key_of(s.id), '{}'),
        'earlier', earlier.relation_id,
        'later', CASE WHEN bulkhead.is_traceable(t, target, last, later.phase) THEN coalesce(later.relation_id, r.id) END,
        'since', (SELECT jsonb_build_object('first', min(statement), 'last', max(statement), 'rows', sum(row_count),
                                            'key', min(key), 'has_one_key', count(DISTINCT key) <= 1)
                  FROM bulkhead.chunk WHERE relation_id = s.id AND statement > last AND (statement < later.phase) IS NOT FALSE
                    AND (operation, side) <> ('UPDATE', 'new') HAVING count(*) > 0),
        'current', r.id, 'estimate', (SELECT reltuples::bigint FROM pg_class WHERE oid = r.relid),
        'growth', (SELECT coalesce(sum(CASE operation WHEN 'INSERT' THEN row_count WHEN 'DELETE' THEN -row_count END), 0)
                   FROM bulkhead.chunk WHERE relation_id = s.id AND statement >= first),
        'columns', ARRAY(
            SELECT jsonb_build_object(
                'id', o.known_id, 'label', vouched.label, 'is_decided', coalesce(vouched.decided, false),
                'is_shown', bulkhead.is_shown(vouched, clearance, in_conversation),
                'before', sides[1], 'after', sides[2],
                'in_earlier', CASE WHEN earlier.phase IS NOT NULL THEN bulkhead.state_before(o, earlier.phase) ->> 'name' END,
                'in_later', CASE WHEN later.phase IS NULL THEN (SELECT name FROM bulkhead.attribute WHERE id = o.known_id)
                                 ELSE bulkhead.state_before(o, later.phase) ->> 'name' END,
                'is_rewritten', EXISTS (SELECT FROM bulkhead.alteration
                                        WHERE (change_id, object_id) = (target, o.id) AND is_rewritten),
                'is_recorded', NOT EXISTS (SELECT FROM bulkhead.chunk
                                           WHERE (change_id, relation_id) = (target, s.id) AND o.known_id <> ALL (attributes)))
            FROM bulkhead.object o, bulkhead.attribute_since(o, least(c.began_at, c.restores)) AS vouched,
                 LATERAL (SELECT array_agg(CASE WHEN state IS NOT NULL THEN jsonb_build_object(
                                     'name', state -> 'name', 'type', state -> 'type',
                                     'built_in', bulkhead.built_in_type(state ->> 'type')::bigint) END ORDER BY place) AS sides,
                                 bool_or(state ->> 'generated' LIKE '%VIRTUAL') AS is_virtual
                          FROM unnest(ARRAY[first, last + 1]) AS place, bulkhead.state_before(o, place) AS state) described
            WHERE (o.parent_id, o.kind) = (t.id, 'column') AND coalesce(sides[1], sides[2]) IS NOT NULL AND is_virtual IS NOT TRUE
            ORDER BY o.id))::text
    FROM spans s JOIN bulkhead.change c ON c.id = target AND NOT erased
    JOIN bulkhead.object t ON (t.known_id, t.kind) = (s.id, 'table')
    LEFT JOIN bulkhead.relation r ON r.id = s.id
    LEFT JOIN LATERAL (SELECT * FROM bulkhead.trash WHERE (change_id, original_id) = (target, s.id)
                       ORDER BY id LIMIT 1) earlier ON true
    LEFT JOIN LATERAL (SELECT * FROM bulkhead.trash WHERE original_id = s.id AND phase > last ORDER BY id LIMIT 1) later ON true
    ORDER BY first, s.id;
$$;

CREATE OR REPLACE FUNCTION bulkhead.lend(query text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    view_name text := format('pg_temp.%I', gen_random_uuid());
BEGIN
    EXECUTE format('CREATE VIEW %1$s AS %2$s WHERE bulkhead.require_top_level(); GRANT SELECT ON %1$s TO %3$I',
                   view_name, query, current_setting('role'));
    RETURN view_name;
END $$;

-- A temporary view of a table, live or in the trash, with the text of the named columns as `cells`.
CREATE OR REPLACE FUNCTION bulkhead.lend_cells(table_id bigint, names text[]) RETURNS text
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
    SELECT bulkhead.require_bound_call();
    SELECT bulkhead.lend(format('SELECT ARRAY[%s]::text[] AS cells FROM %s t', (
        SELECT string_agg(CASE WHEN name IS NULL THEN 'NULL'
                               ELSE format('CASE num_nulls(t.%1$I) WHEN 0 THEN concat(t.%1$I) END', name) END, ', ' ORDER BY n)
        FROM unnest(names) WITH ORDINALITY AS each (name, n)), relid::regclass))
    FROM bulkhead.relation WHERE id = table_id;
$$;

-- The same for a query on undo records, which is run once.
CREATE OR REPLACE FUNCTION bulkhead.lend_result(query text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    kept text := format('pg_temp.%I', gen_random_uuid());
BEGIN
    EXECUTE format('CREATE TABLE %1$s AS SELECT statement, place, before, after, is_sparse FROM (%2$s) rows', kept, query);
    RETURN bulkhead.lend('SELECT * FROM ' || kept);
END $$;

-- A table's net rows in one change, or with a NULL `target` in all, between two statements.
CREATE OR REPLACE FUNCTION bulkhead.lend_net_rows(
    target bigint, table_id bigint, wanted bigint[], key bigint[], first bigint, last bigint
) RETURNS text LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
    SELECT bulkhead.require_bound_call();
    SELECT bulkhead.lend_result(format(
        'SELECT * FROM bulkhead.net_rows(%L, %s, %L, %L, %s, %s)', coalesce(array_agg(DISTINCT change_id), '{}'),
        table_id, wanted, lend_net_rows.key, first, last))
    FROM bulkhead.chunk WHERE relation_id = table_id AND change_id = coalesce(target, change_id) AND statement BETWEEN first AND last;
$$;

-- Some of the rows that a change recorded in a table, statement by statement, of one operation or of all.
-- Only the chunks that hold them are read.
CREATE OR REPLACE FUNCTION bulkhead.lend_records(
    target bigint, table_id bigint, wanted bigint[], only_operation text, passed_over bigint, most bigint
) RETURNS text LANGUAGE sql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica SET enable_nestloop = off AS $$
    SELECT bulkhead.require_bound_call();
    WITH chunks AS (
        SELECT statement, skipped, row_count, sum(row_count) OVER (ORDER BY statement, skipped) - row_count AS start
        FROM bulkhead.chunk WHERE (change_id, relation_id) = (target, table_id) AND (operation, side) <> ('UPDATE', 'new')
                              AND operation = coalesce(only_operation, operation)),
    edges AS (
        SELECT min(ARRAY[statement, skipped + greatest(passed_over - start, 0)::bigint]) AS low,
               max(ARRAY[statement, skipped + least(passed_over + most - start, row_count)::bigint]) AS high
        FROM chunks WHERE start + row_count > passed_over AND start < passed_over + most)
    SELECT bulkhead.lend_result(format(
        'SELECT * FROM (%s) events WHERE ARRAY[statement, place] > %L AND ARRAY[statement, place] <= %L',
        replace(bulkhead.events_query(ARRAY[target], table_id, wanted, low[1], high[1]), ' AND side = ', format(
            ' AND ARRAY[statement, skipped + row_count] > %L AND ARRAY[statement, skipped] < %L '
            'AND operation = coalesce(%L, operation) AND side = ', low, high, only_operation)), low, high))
    FROM edges;
$$;

-- The placeholders that a query gives for these values of a column.
CREATE OR REPLACE FUNCTION bulkhead.placeholders(texts text[], spelled_type text) RETURNS SETOF text
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    query CONSTANT text := 'SELECT %s FROM (SELECT n, text::%s AS cell FROM unnest($1) WITH ORDINALITY AS each (text, n)) cells ORDER BY n';
BEGIN
    PERFORM bulkhead.require_bound_call();
    RETURN QUERY EXECUTE format(query, bulkhead.placeholder_of('cell', to_regtype(spelled_type), false),
                                format_type(coalesce(bulkhead.built_in_type(spelled_type), 'text'::regtype), -1)) USING texts;
EXCEPTION WHEN data_exception THEN
    -- A row was recorded before its column got this type.
    RETURN QUERY EXECUTE format(query, bulkhead.placeholder_of('cell', 'text'::regtype, false), 'text') USING texts;
END $$;

-- No value's text has a zero byte, so no placeholder gives a part of this away.
CREATE OR REPLACE FUNCTION bulkhead.digest_key(purpose text) RETURNS bytea
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT bulkhead.require_bound_call();
    SELECT sha256(key || '\x00'::bytea || convert_to(purpose, 'UTF8')) FROM bulkhead.mask_key;
$$;

-- Gives the sequence a new file, so that a later setval() in this transaction is rolled back with it.
CREATE OR REPLACE FUNCTION bulkhead.shielded(sequence_oid oid) RETURNS regclass
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
DECLARE
    statement text;
BEGIN
    SELECT format('ALTER SEQUENCE %s INCREMENT %s', name, seqincrement) INTO STRICT statement
    FROM pg_sequence JOIN bulkhead.app_class ON oid = seqrelid WHERE oid = sequence_oid;
    EXECUTE statement;
    RETURN sequence_oid;
END $$;

-- The same, if the script may call setval(): for the apps that it names, or else for all.
CREATE OR REPLACE FUNCTION bulkhead.shield_sequences(script text) RETURNS bigint
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT bulkhead.require_bound_call();
    WITH code (text) AS (
        SELECT lower(script)
        UNION ALL
        SELECT lower(pg_get_functiondef(p.oid)) FROM pg_proc p
        WHERE p.oid >= 16384 AND pronamespace IN (SELECT oid FROM bulkhead.app_schema) AND prosrc ~* 'setval'
          AND (prorettype = 'trigger'::regtype OR strpos(lower(script), lower(proname)) > 0)),
    named AS (SELECT nspname FROM bulkhead.app_schema, code WHERE strpos(text, lower(nspname)) > 0)
    SELECT count(bulkhead.shielded(oid)) FROM (
        SELECT oid FROM bulkhead.app_class
        WHERE relkind = 'S' AND NOT is_trash AND (nspname = ANY (bulkhead.allowed_apps())) IS NOT FALSE
          AND EXISTS (SELECT FROM code WHERE strpos(text, 'setval') > 0)
          AND (nspname IN (TABLE named) OR NOT EXISTS (TABLE named)) ORDER BY oid) sequences;
$$;
