-- Measuring how much of each table a change deletes or overwrites, for apps/tables/safeguard.py.

-- Whether the change, or its conversation, made that table or column. Bringing one back is not making it.
CREATE OR REPLACE FUNCTION bulkhead.is_own_work(target bulkhead.change, made_id bigint) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM bulkhead.alteration JOIN bulkhead.change c ON c.id = change_id
        WHERE object_id = made_id AND before IS NULL AND c.restores IS NULL
          AND (c.id = target.id OR (c.actor, c.conversation) = (target.actor, nullif(target.conversation, '')))
          AND NOT EXISTS (SELECT FROM bulkhead.step WHERE (step.change_id, action) = (c.id, 'restored')))
$$;

-- The conversation's changes of a table that add up with this one: those that are in effect, since the
-- last that an admin approved.
CREATE OR REPLACE FUNCTION bulkhead.adding_up(target bulkhead.change, table_id bigint) RETURNS bigint[]
LANGUAGE sql STABLE AS $$
    WITH own AS (
        SELECT * FROM bulkhead.change c
        WHERE (actor, conversation) = (target.actor, nullif(target.conversation, '')) AND id < target.id
          AND EXISTS (SELECT FROM bulkhead.chunk WHERE (change_id, relation_id) = (c.id, table_id))
          AND NOT EXISTS (SELECT FROM bulkhead.undone WHERE change_id = c.id)
          AND NOT EXISTS (SELECT FROM bulkhead.reversal JOIN bulkhead.change o ON o.id = change_id
                          WHERE undo_id = c.id AND is_whole AND (o.actor, o.conversation) = (c.actor, c.conversation)))
    SELECT array_agg(id) FROM own WHERE id > ALL (SELECT id FROM own JOIN bulkhead.approval ON change_id = id)
$$;

-- The tables that the change has dropped, taken columns from, or may have taken more than `least_rows`
-- from: once for the change alone, and once with those that add up with it.
--
-- A table had `rows` less `grown` before those changes. The superuser reads no app table, so where
-- `rows` is NULL the caller counts them in `counter`, a temporary view with no columns.
CREATE OR REPLACE FUNCTION bulkhead.possible_losses(target_id bigint, least_rows bigint)
RETURNS TABLE (table_id bigint, name text, is_dropped boolean, columns text[], changes bigint[],
               touched bigint, grown bigint, rows bigint, counter text)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
DECLARE
    target bulkhead.change := (SELECT c FROM bulkhead.change c WHERE id = target_id);
    last_position bigint := bulkhead.position_of(target_id);
    hit bulkhead.object;
BEGIN
    PERFORM bulkhead.require_bound_call();
    FOR hit IN
        SELECT * FROM bulkhead.object o WHERE kind = 'table' AND known_id IN (
            SELECT relation_id FROM bulkhead.chunk WHERE change_id = target_id AND side = 'old'
            UNION SELECT relation_id FROM bulkhead.step WHERE change_id = target_id AND action = 'trashed'
            UNION SELECT relation_id FROM bulkhead.alteration
                  WHERE change_id = target_id AND (is_rewritten OR after IS NULL))
          AND NOT bulkhead.is_own_work(target, o.id)
        ORDER BY id
    LOOP
        table_id := hit.known_id;
        name := hit.spelled;
        is_dropped := hit.state IS NULL AND EXISTS (
            SELECT FROM bulkhead.step WHERE (change_id, relation_id, action) = (target_id, table_id, 'trashed'));
        columns := ARRAY(
            SELECT DISTINCT before ->> 'name' FROM bulkhead.alteration a JOIN bulkhead.object o ON o.id = object_id
            WHERE (change_id, parent_id, kind) = (target_id, hit.id, 'column') AND (is_rewritten OR after IS NULL)
              AND NOT before ? 'generated' AND NOT bulkhead.is_own_work(target, o.id)
              -- A partition's columns go with its table's, and a table's with the table.
              AND NOT EXISTS (SELECT FROM bulkhead.alteration WHERE (phase, object_id) = (a.phase, hit.id) AND after IS NULL)
              AND NOT coalesce(hit.state ? 'partition_of', false));
        FOR changes IN
            SELECT ARRAY[target_id] UNION SELECT bulkhead.adding_up(target, table_id) || target_id ORDER BY 1 DESC
        LOOP
            SELECT coalesce(sum(row_count) FILTER (WHERE side = 'old' AND change_id = ANY (changes)), 0),
                   coalesce(sum(CASE side WHEN 'new' THEN row_count ELSE -row_count END), 0)
            INTO touched, grown FROM bulkhead.chunk
            WHERE relation_id = table_id AND (change_id = ANY (changes) OR statement > last_position);
            CONTINUE WHEN NOT is_dropped AND columns = '{}' AND touched <= least_rows;
            counter := NULL;
            rows := NULL;
            IF EXISTS (SELECT FROM bulkhead.relation WHERE id = table_id) THEN
                counter := gen_random_uuid();
                EXECUTE format('CREATE TEMP VIEW %1$I AS SELECT FROM %2$s; GRANT SELECT ON pg_temp.%1$I TO %3$I', counter,
                               (SELECT relid::regclass FROM bulkhead.relation WHERE id = table_id), current_setting('role'));
            ELSE
                rows := coalesce((SELECT row_count FROM bulkhead.trash WHERE original_id = table_id ORDER BY id DESC LIMIT 1), 0);
            END IF;
            RETURN NEXT;
        END LOOP;
    END LOOP;
END $$;

-- How many rows that were there before these changes are gone or different after them. The last is
-- the change that is being judged. Filling a column of its conversation's own overwrites nothing.
CREATE OR REPLACE FUNCTION bulkhead.rows_lost(change_ids bigint[], table_id bigint) RETURNS bigint
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    target bulkhead.change := (SELECT c FROM bulkhead.change c WHERE id = change_ids[cardinality(change_ids)]);
    own bigint[] := ARRAY(
        SELECT o.known_id FROM bulkhead.object o JOIN bulkhead.object parent ON parent.id = o.parent_id
        WHERE (parent.kind, parent.known_id, o.kind) = ('table', table_id, 'column') AND bulkhead.is_own_work(target, o.id));
    written record;
BEGIN
    PERFORM bulkhead.require_bound_call();
    SELECT array_agg(DISTINCT operation) AS operations, count(DISTINCT statement) AS statements,
           coalesce(sum(row_count) FILTER (WHERE side = 'old'), 0) AS touched
    INTO written FROM bulkhead.chunk WHERE change_id = ANY (change_ids) AND relation_id = table_id;
    IF written.operations = '{DELETE}' OR (written.statements = 1 AND own = '{}') THEN
        RETURN written.touched;
    END IF;
    RETURN (SELECT count(*) FROM bulkhead.net_rows(
                change_ids, table_id,
                ARRAY(SELECT unnest(attributes) FROM bulkhead.chunk WHERE change_id = ANY (change_ids) AND relation_id = table_id
                      EXCEPT SELECT unnest(own)),
                bulkhead.key_of(table_id))
            WHERE before IS NOT NULL);
END $$;
