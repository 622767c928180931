-- Recording the rows that each statement removes and leaves behind.
--
-- A row's text comes from record_out, because a table's owner can define what a cast to text does.
-- The settings pin every type's text form, whatever the client has chosen for itself. The planner's
-- keep a plan that was made while a table of ours was small from reading all of it later.

CREATE OR REPLACE FUNCTION bulkhead.record_rows() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET datestyle = 'ISO, YMD' SET intervalstyle = postgres
SET timezone = 'UTC' SET extra_float_digits = 1 SET bytea_output = hex SET lc_monetary = 'C'
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    known bulkhead.relation;
    chunk bulkhead.chunk;
    pair record;
    old_lines text[];
    new_lines text[];
    old_versions integer[];
    new_versions integer[];
    bytes bigint;
    is_gathered boolean;
    operations text[];
    operation text;
    is_new boolean;
    callers text;
BEGIN
    GET DIAGNOSTICS callers = PG_CONTEXT;
    IF TG_OP = 'INSERT' THEN
        IF bulkhead.record_small_commit(TG_RELID, 'insert', callers, '{}',
                                        ARRAY(SELECT textin(record_out(r.*)) FROM new_rows r LIMIT 2)) THEN
            RETURN NULL;
        END IF;
    ELSIF TG_OP = 'UPDATE' THEN
        IF bulkhead.record_small_commit(TG_RELID, 'update', callers, ARRAY(SELECT textin(record_out(r.*)) FROM old_rows r LIMIT 2),
                                        ARRAY(SELECT textin(record_out(r.*)) FROM new_rows r LIMIT 2)) THEN
            RETURN NULL;
        END IF;
    END IF;

    SELECT * INTO STRICT known FROM bulkhead.relation WHERE relid = TG_RELID;
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        -- Fails if the columns have changed since the snapshot, which would garble the record.
        PERFORM FROM bulkhead.relation WHERE id = known.id FOR SHARE;
    END IF;
    IF TG_OP = 'INSERT' AND NOT known.filled THEN
        UPDATE bulkhead.relation SET filled = true WHERE root_relid = known.root_relid AND NOT filled;
    END IF;
    chunk := bulkhead.first_chunk(known, TG_OP);
    is_new := chunk.statement IS NULL;
    operations := ARRAY[TG_OP];
    old_lines := '{}';
    new_lines := '{}';

    -- A query gathers rows sooner than the loop below, but cannot stop at a size. So it is tried
    -- first, and stands only if no row is long or left out.
    IF TG_OP = 'INSERT' THEN
        new_lines := ARRAY(SELECT CASE WHEN octet_length(line) <= 10000 THEN line END
                           FROM (SELECT textin(record_out(r.*)) AS line FROM new_rows r LIMIT 101) few);
        is_gathered := cardinality(new_lines) <= 100;
    ELSIF TG_OP = 'UPDATE' AND pg_partition_root(TG_RELID) IS NOT NULL THEN
        -- A trigger can swallow a row on its way to another partition. The two sides then do not pair up.
        IF (SELECT count(*) FROM old_rows) <> (SELECT count(*) FROM new_rows) THEN
            operations := '{DELETE, INSERT}';
        END IF;
    END IF;
    IF TG_OP = 'UPDATE' AND operations = '{UPDATE}' THEN
        old_lines := ARRAY(SELECT CASE WHEN octet_length(line) <= 300 THEN line END
                           FROM (SELECT textin(record_out(r.*)) AS line FROM old_rows r LIMIT 21) few);
        new_lines := ARRAY(SELECT CASE WHEN octet_length(line) <= 300 THEN line END
                           FROM (SELECT textin(record_out(r.*)) AS line FROM new_rows r LIMIT 21) few);
        is_gathered := cardinality(old_lines) <= 1;
    ELSIF TG_OP = 'DELETE' AND NOT is_new THEN
        old_lines := ARRAY(SELECT CASE WHEN octet_length(line) <= 1000 THEN line END
                           FROM (SELECT textin(record_out(r.*)) AS line FROM old_rows r LIMIT 30001) few);
        is_gathered := cardinality(old_lines) <= 30000;
    END IF;
    is_gathered := is_gathered AND array_position(old_lines || new_lines, NULL) IS NULL;

    IF is_gathered AND old_lines = new_lines THEN
        RETURN NULL;
    ELSIF is_gathered AND NOT is_new THEN
        chunk := bulkhead.save_lines(chunk, old_lines, new_lines);
    ELSIF NOT is_new THEN
        -- A few short rows are recorded whole, and so are shown with the cells around what changed.
        IF operations = '{UPDATE}' AND (cardinality(old_lines) > 20 OR array_position(old_lines || new_lines, NULL) > 0)
           -- A row's version is the hash of its text, which must not depend on the partition that is named.
           AND NOT EXISTS (SELECT FROM bulkhead.relation WHERE root_relid = known.root_relid AND attributes <> known.attributes)
        THEN
            chunk.key := bulkhead.key_of(chunk.relation_id);
        END IF;
        FOREACH operation IN ARRAY operations LOOP
            chunk := CASE WHEN operation = TG_OP THEN chunk ELSE bulkhead.first_chunk(known, operation) END;
            SELECT '{}', '{}', 0 INTO old_lines, new_lines, bytes;
            FOR pair IN EXECUTE bulkhead.pairs_query(chunk) LOOP
                IF pair.old_line IS NOT NULL THEN
                    old_lines := array_append(old_lines, pair.old_line);
                END IF;
                IF pair.new_line IS NOT NULL THEN
                    new_lines := array_append(new_lines, pair.new_line);
                END IF;
                IF chunk.key IS NOT NULL THEN
                    old_versions := array_append(old_versions, pair.old_version);
                    new_versions := array_append(new_versions, pair.new_version);
                END IF;
                bytes := bytes + greatest(octet_length(pair.old_line), octet_length(pair.new_line));
                IF bytes > 1000000 THEN
                    chunk := bulkhead.save_lines(chunk, old_lines, new_lines, old_versions, new_versions);
                    SELECT '{}', '{}', NULL, NULL, 0 INTO old_lines, new_lines, old_versions, new_versions, bytes;
                END IF;
            END LOOP;
            IF bytes > 0 THEN
                chunk := bulkhead.save_lines(chunk, old_lines, new_lines, old_versions, new_versions);
            END IF;
        END LOOP;
    END IF;

    IF TG_OP <> 'DELETE' AND (is_new OR chunk.skipped > 0) THEN
        IF strpos(callers, E'\n') = 0 AND pg_trigger_depth() = 1 THEN
            IF bulkhead.queue_plain_write(TG_RELID, lower(TG_OP), coalesce(chunk.change_id, bulkhead.current_change())) THEN
                RETURN NULL;
            END IF;
        END IF;
        PERFORM bulkhead.queue_statement(TG_RELID, lower(TG_OP), bulkhead.caller_of(callers, pg_trigger_depth() - 1));
    END IF;
    RETURN NULL;
END $$;

-- All that the trigger does, in few steps, for the commonest case: a transaction whose first write is a
-- plain one of a single row. Each step of PL/pgSQL is prepared anew in every transaction, and that would
-- be most of the cost. Returns false, having done nothing, in any other case.
CREATE OR REPLACE FUNCTION bulkhead.record_small_commit(table_oid oid, verb text, callers text, old_lines text[], new_lines text[])
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plain record;
BEGIN
    IF cardinality(new_lines) <> 1 OR octet_length(old_lines[1]) > 300 OR old_lines = new_lines
       OR new_lines[1] LIKE ANY ('{%masked:%, %6d61736b-6564%}') OR callers LIKE E'%\n%' OR pg_trigger_depth() > 1
       OR current_setting('transaction_isolation') <> 'read committed' THEN
        RETURN false;
    END IF;
    SELECT *, nextval('bulkhead.statement_id') AS statement, nextval('bulkhead.change_id_seq') AS id INTO plain
    FROM bulkhead.plain_write(table_oid, verb)
    WHERE NOT EXISTS (SELECT FROM bulkhead.change WHERE xid = pg_current_xact_id() AND began_at = now());
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    INSERT INTO bulkhead.change (id, actor, by_agent, summary) OVERRIDING SYSTEM VALUE
    VALUES (plain.id, bulkhead.login_name(), bulkhead.login_name() = 'agent', left(current_query(), 500));
    IF verb = 'update' THEN
        INSERT INTO bulkhead.chunk VALUES (plain.id, plain.table_id, plain.statement, 'UPDATE', 'old', 0, 1, plain.attributes, old_lines);
    END IF;
    INSERT INTO bulkhead.chunk
    VALUES (plain.id, plain.table_id, plain.statement, upper(verb COLLATE "C"), 'new', 0, 1, plain.attributes, new_lines);
    INSERT INTO bulkhead.evidence (change_id, relation_id, operation, statement, relations, schema_mark)
    VALUES (plain.id, plain.table_id, verb, current_query(), plain.relations, plain.schema_mark);
    RETURN true;
END $$;

-- It has no statement if the rows need no record: undoing the phase that made a table puts all of
-- it in the trash. Rows that refer to another table have one, since they must go before what they refer to.
CREATE OR REPLACE FUNCTION bulkhead.first_chunk(known bulkhead.relation, operation text)
RETURNS bulkhead.chunk LANGUAGE plpgsql AS $$
DECLARE
    root bulkhead.relation := known;
    own_xid xid8 := pg_current_xact_id();
    began timestamptz := now();
    own_id bigint;
    phase bigint;
BEGIN
    IF known.root_relid <> known.relid THEN
        SELECT * INTO STRICT root FROM bulkhead.relation WHERE relid = known.root_relid;
    END IF;
    SELECT id, open_phase INTO own_id, phase FROM bulkhead.change WHERE xid = own_xid AND began_at = began;
    IF root.created_phase = phase THEN
        PERFORM FROM pg_constraint WHERE (conrelid, contype) = (known.relid, 'f') AND confrelid <> conrelid;
        phase := CASE WHEN NOT FOUND THEN phase END;
    END IF;
    RETURN ROW(own_id, root.id, CASE WHEN (root.created_phase = phase) IS NOT TRUE THEN nextval('bulkhead.statement_id') END,
               operation, NULL, 0, NULL, known.attributes, NULL, NULL, NULL)::bulkhead.chunk;
END $$;

-- Returns the chunk that is to follow.
CREATE OR REPLACE FUNCTION bulkhead.save_lines(
    chunk bulkhead.chunk, old_lines text[], new_lines text[],
    old_versions integer[] DEFAULT NULL, new_versions integer[] DEFAULT NULL
) RETURNS bulkhead.chunk LANGUAGE plpgsql AS $$
DECLARE
    written text;
BEGIN
    IF chunk.change_id IS NULL THEN
        chunk.change_id := bulkhead.new_change();
    ELSIF chunk.skipped = 0 THEN
        UPDATE bulkhead.change SET open_phase = NULL WHERE id = chunk.change_id AND open_phase IS NOT NULL;
    END IF;
    IF chunk.skipped = 0 AND bulkhead.allowed_apps() IS NOT NULL THEN
        PERFORM bulkhead.require_table(relid) FROM bulkhead.relation WHERE id = chunk.relation_id;
    END IF;
    chunk.row_count := greatest(cardinality(old_lines), cardinality(new_lines));
    IF old_lines <> '{}' THEN
        INSERT INTO bulkhead.chunk VALUES (chunk.change_id, chunk.relation_id, chunk.statement, chunk.operation,
            'old', chunk.skipped, chunk.row_count, chunk.attributes, old_lines, chunk.key, old_versions);
    END IF;
    IF new_lines <> '{}' THEN
        written := array_to_string(new_lines, '');
        IF written LIKE '%masked:%' OR written LIKE '%6d61736b-6564%' THEN
            PERFORM bulkhead.refuse_placeholders(written);
        END IF;
        INSERT INTO bulkhead.chunk VALUES (chunk.change_id, chunk.relation_id, chunk.statement, chunk.operation,
            'new', chunk.skipped, chunk.row_count, chunk.attributes, new_lines, chunk.key, new_versions);
    END IF;
    chunk.skipped := chunk.skipped + chunk.row_count;
    RETURN chunk;
END $$;

-- The attributes that tell a table's rows apart at all times, or NULL if there are none.
CREATE OR REPLACE FUNCTION bulkhead.key_of(table_id bigint) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT array_agg(known.id ORDER BY place)
        FROM bulkhead.relation r JOIN pg_index ON indrelid = r.relid
        CROSS JOIN unnest((indkey::int2[])[:indnkeyatts - 1]) WITH ORDINALITY AS k (attnum, place)
        JOIN pg_attribute a ON (attrelid, a.attnum) = (indrelid, k.attnum)
        JOIN bulkhead.attribute known ON (known.relation_id, known.attnum) = (r.id, k.attnum)
        WHERE r.id = table_id AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
        GROUP BY indexrelid HAVING bool_and(attnotnull)
        ORDER BY bool_or(indisprimary) DESC, indexrelid LIMIT 1);
END $$;

-- The query for a statement's rows, each as it was and as it is, less those that are the same.
CREATE OR REPLACE FUNCTION bulkhead.pairs_query(chunk bulkhead.chunk) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    whole CONSTANT text := 'textin(record_out(r.*))';
    names text;
    cells text;
    differs text;
BEGIN
    IF chunk.operation <> 'UPDATE' THEN
        RETURN format(CASE chunk.operation WHEN 'INSERT' THEN 'SELECT NULL::text AS old_line, %s AS new_line FROM new_rows r'
                      ELSE 'SELECT %s AS old_line, NULL::text AS new_line FROM old_rows r' END, whole);
    ELSIF chunk.key IS NULL THEN
        RETURN format('SELECT * FROM (SELECT row_number() OVER () AS place, %1$s AS old_line FROM old_rows r) o '
                      'JOIN (SELECT row_number() OVER () AS place, %1$s AS new_line FROM new_rows r) n USING (place) '
                      'WHERE old_line <> new_line', whole);
    END IF;
    SELECT string_agg(format('c%s', n), ', ' ORDER BY n),
           string_agg(format(CASE WHEN id = ANY (chunk.key) THEN '%%1$s.c%s'
                             ELSE 'CASE WHEN record_image_ne(ROW(o.c%1$s), ROW(n.c%1$s)) THEN %%1$s.c%1$s END' END, n),
                      ', ' ORDER BY n),
           format('record_image_ne(ROW(%s), ROW(%s))', string_agg('o.c' || n, ', '), string_agg('n.c' || n, ', '))
    INTO names, cells, differs FROM unnest(chunk.attributes) WITH ORDINALITY AS each (id, n);
    RETURN format(
        'SELECT textin(record_out(ROW(%1$s))) AS old_line, textin(record_out(ROW(%2$s))) AS new_line, '
        '       o.version AS old_version, n.version AS new_version '
        'FROM (SELECT row_number() OVER () AS place, hashtext(%3$s) AS version, * FROM old_rows r (%4$s)) o '
        'JOIN (SELECT row_number() OVER () AS place, hashtext(%3$s) AS version, * FROM new_rows r (%4$s)) n USING (place) '
        'WHERE %5$s', format(cells, 'o'), format(cells, 'n'), whole, names, differs);
END $$;

-- TRUNCATE is recorded as a DELETE of every row. This is not a definer's function, since planning a
-- query runs the functions in a table's index expressions.
CREATE OR REPLACE FUNCTION bulkhead.record_truncate() RETURNS trigger
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET datestyle = 'ISO, YMD' SET intervalstyle = postgres
SET timezone = 'UTC' SET extra_float_digits = 1 SET bytea_output = hex SET lc_monetary = 'C' AS $$
DECLARE
    query text;
    old_rows refcursor := gen_random_uuid()::text;
    line text;
    lines text[] := '{}';
    bytes bigint := 0;
    callers text;
BEGIN
    IF current_user <> 'bulkhead_apps' THEN
        RAISE insufficient_privilege USING HINT = 'Run SET ROLE bulkhead_apps first.',
            MESSAGE = format('Only the owner of %s can keep the rows that TRUNCATE would lose.', TG_RELID::regclass);
    END IF;
    GET DIAGNOSTICS callers = PG_CONTEXT;
    PERFORM bulkhead.note_truncate(TG_RELID, concat(callers, current_query()) ~* '\mrestart\M');
    -- Other triggers see a virtual column as NULL. A function in an index may count on finding the others of its schema.
    SELECT format('SELECT pg_catalog.textin(pg_catalog.record_out(ROW(%s))) FROM ONLY %s r',
                  string_agg(CASE attgenerated WHEN 'v' THEN 'NULL::pg_catalog.text' ELSE 'r.' || quote_ident(attname) END, ', ' ORDER BY attnum),
                  TG_RELID::regclass)
    INTO query FROM pg_attribute WHERE attrelid = TG_RELID AND attnum > 0 AND NOT attisdropped;
    PERFORM set_config('search_path', format('pg_catalog, %I, pg_temp', TG_TABLE_SCHEMA), true);
    OPEN old_rows NO SCROLL FOR EXECUTE query;
    SET LOCAL search_path = pg_catalog, pg_temp;
    LOOP
        FETCH old_rows INTO line;
        EXIT WHEN NOT FOUND;
        lines := array_append(lines, line);
        bytes := bytes + octet_length(line);
        IF bytes > 1000000 THEN
            PERFORM bulkhead.save_truncated(TG_RELID, lines);
            lines := '{}';
            bytes := 0;
        END IF;
    END LOOP;
    CLOSE old_rows;
    PERFORM bulkhead.save_truncated(TG_RELID, lines);
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION bulkhead.note_truncate(table_oid oid, may_restart boolean) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    sequence bulkhead.object;
BEGIN
    PERFORM bulkhead.require_fresh_snapshots();
    PERFORM bulkhead.log_schema_change('TRUNCATE', nspname, name) FROM bulkhead.app_class WHERE oid = table_oid;
    FOR sequence IN SELECT * FROM bulkhead.object
                    WHERE may_restart AND objid IN (SELECT bulkhead.sequences_of(table_oid))
    LOOP
        PERFORM bulkhead.record_alteration(
            sequence, sequence.state || bulkhead.position_now(sequence.objid), sequence.state);
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION bulkhead.save_truncated(table_oid oid, old_lines text[]) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT bulkhead.save_lines(chunk, old_lines, '{}')
    FROM bulkhead.relation known, bulkhead.first_chunk(known, 'DELETE') AS chunk
    WHERE relid = table_oid AND old_lines <> '{}' AND chunk.statement IS NOT NULL
$$;
