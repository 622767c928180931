-- Changes: who is acting in this transaction, and the recording of rows.
--
-- These files are run again after every migration. A release that changes a function's signature
-- drops the old function in one.
--
-- The SECURITY DEFINER functions run as the superuser, so none of them may read an app table, cast
-- one of its values or call an app's function: each of those can run SQL that the agent wrote.

CREATE OR REPLACE FUNCTION bulkhead.change_so_far() RETURNS bigint
LANGUAGE sql AS $$
    SELECT id FROM bulkhead.change WHERE xid = pg_current_xact_id() AND began_at = now()
$$;

CREATE OR REPLACE FUNCTION bulkhead.login_name() RETURNS text
LANGUAGE sql AS $$
    SELECT CASE WHEN session_user IN ('bulkhead_agent', 'bulkhead_masked_agent') THEN 'agent'
                WHEN session_user = 'bulkhead_db' THEN 'operator' ELSE 'staff' END
$$;

-- The change of this transaction. A client that opened none gets one in its login's name.
CREATE OR REPLACE FUNCTION bulkhead.current_change() RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    found_id bigint := bulkhead.change_so_far();
BEGIN
    IF found_id IS NULL THEN
        INSERT INTO bulkhead.change (actor, summary)
        VALUES (bulkhead.login_name(), left(current_query(), 500)) RETURNING id INTO found_id;
    END IF;
    RETURN found_id;
END $$;

CREATE OR REPLACE FUNCTION bulkhead.require_own(change_id bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF bulkhead.login_name() = 'agent'
       AND NOT EXISTS (SELECT FROM bulkhead.change WHERE id = change_id AND actor = 'agent') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('The agent can undo only its own changes, and %s is not one.', change_id),
            HINT = 'Ask a member of staff to do it.';
    END IF;
END $$;

-- Works once in a transaction, so a trigger that runs later cannot pass the blame to someone else.
CREATE OR REPLACE FUNCTION bulkhead.open_change(actor text, summary text, undoes bigint)
RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    new_id bigint;
BEGIN
    IF undoes IS NOT NULL THEN
        PERFORM bulkhead.require_own(undoes);
        -- Waits for a step of that change that is under way, and stops the next.
        PERFORM FROM bulkhead.change WHERE id = open_change.undoes FOR UPDATE;
    END IF;
    INSERT INTO bulkhead.change (actor, summary, undoes, is_opened)
    VALUES (CASE bulkhead.login_name() WHEN 'agent' THEN 'agent' ELSE actor END,
            left(summary, 500), undoes, true)
    RETURNING id INTO new_id;
    RETURN new_id;
END $$;

-- Makes this transaction one more step of an earlier change, as a cleanup's batches are.
CREATE OR REPLACE FUNCTION bulkhead.continue_change(change_id bigint) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE bulkhead.change SET xid = pg_current_xact_id(), began_at = now() WHERE id = change_id;
    -- A change may drop what it made, which others may have filled between two steps.
    IF NOT FOUND OR session_user <> 'bulkhead_staff'
       OR EXISTS (SELECT FROM bulkhead.relation WHERE created_in = change_id) THEN
        RAISE insufficient_privilege USING MESSAGE = format('Change %s cannot be continued.', change_id);
    ELSIF EXISTS (SELECT FROM bulkhead.change WHERE undoes = change_id) THEN
        RAISE 'Change % was undone while it was under way.', change_id;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION bulkhead.refuse_commit() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'The statements run as one transaction, so they may not COMMIT part of the way.';
END $$;

-- Whether this transaction may do to a table what would lose its rows.
CREATE OR REPLACE FUNCTION bulkhead.may_lose(known bulkhead.relation) RETURNS boolean
LANGUAGE sql AS $$
    SELECT NOT known.filled
        OR coalesce(known.created_in = bulkhead.change_so_far(), false)
        OR EXISTS (SELECT FROM bulkhead.copied
                   WHERE relid IN (known.relid, known.root_relid)
                     AND xid = pg_current_xact_id() AND began_at = now())
$$;

-- The settings pin every type's text form, whatever the client has chosen for itself.
CREATE OR REPLACE FUNCTION bulkhead.record_rows() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET datestyle = 'ISO, YMD' SET intervalstyle = postgres
SET timezone = 'UTC' SET extra_float_digits = 1 SET bytea_output = hex SET lc_monetary = 'C' AS $$
DECLARE
    known bulkhead.relation;
    chunk bulkhead.chunk;
    line text;
    lines text[];
    bytes bigint;
    callers text;
BEGIN
    SELECT * INTO STRICT known FROM bulkhead.relation WHERE relid = TG_RELID;
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        -- Fails if the columns have changed since the snapshot, which would garble the record.
        PERFORM FROM bulkhead.relation WHERE id = known.id FOR SHARE;
    END IF;
    IF TG_OP = 'INSERT' AND NOT known.filled THEN
        UPDATE bulkhead.relation SET filled = true WHERE root_relid = known.root_relid AND NOT filled;
    END IF;
    IF TG_OP <> 'DELETE' THEN
        IF EXISTS (SELECT FROM new_rows) THEN
            GET DIAGNOSTICS callers = PG_CONTEXT;
            PERFORM bulkhead.queue_statement(
                TG_RELID, lower(TG_OP), bulkhead.caller_of(callers, pg_trigger_depth() - 1));
        END IF;
    END IF;
    -- Undoing the change that made a table puts the whole table in the trash.
    IF known.created_in = bulkhead.change_so_far() AND pg_partition_root(TG_RELID) IS NULL THEN
        RETURN NULL;
    END IF;

    SELECT id INTO chunk.relation_id FROM bulkhead.relation WHERE relid = known.root_relid;
    chunk.statement := nextval('bulkhead.statement_id');
    chunk.operation := TG_OP;
    chunk.attributes := known.attributes;

    -- For a cleanup's batches. A query gathers rows sooner than the loop below, but cannot stop at
    -- a size. So it is tried if the first row is short, and stands only if none is long or left out.
    IF TG_OP = 'DELETE' THEN
        lines := ARRAY(
            SELECT CASE WHEN octet_length(spelled) <= 1000 THEN spelled END
            FROM (SELECT textin(record_out(r.*)) AS spelled FROM old_rows r LIMIT 30001) AS batch
            WHERE (SELECT pg_column_size(r.*) <= 300 FROM old_rows r LIMIT 1));
        IF cardinality(lines) BETWEEN 1 AND 30000 AND array_position(lines, NULL) IS NULL THEN
            chunk.side := 'old';
            chunk.skipped := 0;
            PERFORM bulkhead.save_chunk(chunk, lines);
            RETURN NULL;
        END IF;
    END IF;

    FOR argument IN 0 .. TG_NARGS - 1 LOOP
        chunk.side := TG_ARGV[argument];
        chunk.skipped := 0;
        lines := '{}';
        bytes := 0;
        -- record_out, because the table's owner can define what a cast to text does.
        FOR line IN EXECUTE format('SELECT textin(record_out(r.*)) FROM %I r', chunk.side || '_rows') LOOP
            lines := array_append(lines, line);
            bytes := bytes + octet_length(line);
            IF bytes > 1000000 THEN
                chunk.skipped := chunk.skipped + bulkhead.save_chunk(chunk, lines);
                lines := '{}';
                bytes := 0;
            END IF;
        END LOOP;
        IF bytes > 0 THEN
            PERFORM bulkhead.save_chunk(chunk, lines);
        END IF;
    END LOOP;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION bulkhead.save_chunk(chunk bulkhead.chunk, lines text[]) RETURNS integer
LANGUAGE plpgsql AS $$
BEGIN
    IF chunk.side = 'new' THEN
        PERFORM bulkhead.refuse_placeholders(array_to_string(lines, ''));
    END IF;
    INSERT INTO bulkhead.chunk
    VALUES (bulkhead.current_change(), chunk.relation_id, chunk.statement, chunk.operation,
            chunk.side, chunk.skipped, cardinality(lines), chunk.attributes, lines);
    RETURN cardinality(lines);
END $$;

CREATE OR REPLACE FUNCTION bulkhead.refuse_truncate() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    known bulkhead.relation;
BEGIN
    SELECT * INTO STRICT known FROM bulkhead.relation WHERE relid = TG_RELID;
    known.filled := pg_relation_size(TG_RELID) > 0;
    IF NOT bulkhead.may_lose(known) THEN
        PERFORM bulkhead.refuse_loss(
            known, format('TRUNCATE would lose the rows of %s for good.', known.name),
            format('Use DELETE FROM %1$s, which `bulkhead undo` reverses, or '
                   '`bulkhead table drop %1$s`.', known.name));
    END IF;
    RETURN NULL;
END $$;

-- The error names the table for programs too, so that one can keep a copy of it and try again.
CREATE OR REPLACE FUNCTION bulkhead.refuse_loss(known bulkhead.relation, message text, hint text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE USING ERRCODE = 'BH001', MESSAGE = message, HINT = hint, TABLE = known.root_relid;
END $$;
