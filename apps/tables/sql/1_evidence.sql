-- The queue of what has been written. apps/tables/screening judges it before anyone reads.

-- A transaction keeps its lock on all that it has read or written, by whatever route.
DROP FUNCTION IF EXISTS bulkhead.locked_relations(oid);
CREATE OR REPLACE FUNCTION bulkhead.locked_relations(written oid, is_alone boolean DEFAULT false) RETURNS jsonb
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        SELECT coalesce(jsonb_agg(jsonb_build_object(
            'oid', c.oid::bigint, 'app', nspname, 'name', relname, 'kind', relkind,
            'is_temporary', relpersistence = 't', 'locks', modes,
            'root', (SELECT id FROM bulkhead.relation WHERE relid = r.root_relid),
            'definition', CASE WHEN relkind = 'v' OR (relkind, c.oid) = ('m', written)
                               THEN pg_get_viewdef(c.oid) END,
            'has_triggers', EXISTS (
                SELECT FROM pg_rewrite WHERE relhasrules AND ev_class = c.oid AND rulename <> '_RETURN'
            ) OR EXISTS (
                SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal
                AND tgfoid NOT IN ('bulkhead.record_rows'::regproc, 'bulkhead.record_truncate'::regproc)),
            'columns', ARRAY(SELECT jsonb_build_array(a.id, a.name, a.label, a.decided)
                             FROM unnest(r.attributes) WITH ORDINALITY own (id, place),
                                  LATERAL (SELECT * FROM bulkhead.attribute WHERE id = own.id OFFSET 0) a
                             ORDER BY place)) ORDER BY c.oid), '[]')
        FROM (SELECT relation, array_agg(DISTINCT mode) AS modes
              FROM (SELECT relation, mode FROM pg_lock_status()
                    WHERE NOT is_alone AND pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384
                    UNION ALL SELECT written, 'RowExclusiveLock') locks
              GROUP BY 1) held
        CROSS JOIN LATERAL (SELECT * FROM pg_class WHERE oid = relation OFFSET 0) c
        JOIN pg_namespace n ON n.oid = relnamespace
        LEFT JOIN LATERAL (SELECT * FROM bulkhead.relation WHERE relid = c.oid OFFSET 0) r ON true
        WHERE relkind IN ('r', 'p', 'v', 'm') AND nspname <> 'bulkhead');
END $$;

CREATE OR REPLACE FUNCTION bulkhead.update_write_profiles(scope oid[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM bulkhead.write_profile p
    WHERE relid = ANY (scope) AND NOT EXISTS (SELECT FROM bulkhead.app_class WHERE oid = p.relid AND NOT is_trash);
    INSERT INTO bulkhead.write_profile
    SELECT relid, CASE relkind WHEN 'r' THEN bulkhead.locked_relations(relid, is_alone => true) ELSE '[]' END,
           (SELECT relid || ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = relid)
            FROM bulkhead.attribute WHERE relation_id = r.id AND label > 'internal' LIMIT 1)
    FROM bulkhead.relation r JOIN pg_class ON oid = relid WHERE relid = ANY (scope) AND relkind <> 'p' AND name !~ '^bulkhead_trash_'
    -- Or its row would be locked, though it stays the same.
    EXCEPT SELECT * FROM bulkhead.write_profile WHERE relid = ANY (scope)
    ON CONFLICT (relid) DO UPDATE SET relations = excluded.relations, scanned = excluded.scanned;
END $$;

-- Listing a transaction's locks costs more than all the rest of a small commit. There is no need to if a
-- client's statement names no other table, and no table with a closed column has been scanned lately.
-- This gives the table's profile if so. PostgreSQL inlines it.
CREATE OR REPLACE FUNCTION bulkhead.plain_write(table_oid oid, verb text)
RETURNS TABLE (table_id bigint, attributes bigint[], relations jsonb, schema_mark bigint) LANGUAGE sql STABLE AS $$
    SELECT id, attributes, relations, coalesce(pg_sequence_last_value('bulkhead.schema_change_id_seq'), 0)
    FROM bulkhead.relation JOIN bulkhead.write_profile USING (relid),
         (SELECT translate(lower(rtrim(left(current_query(), 2000), E'; \n') COLLATE "C"), E'\n()"', '   ') AS words OFFSET 0) sent
    WHERE relid = table_oid AND relid = root_relid AND filled
      AND words ^@ (CASE verb WHEN 'insert' THEN 'insert into ' ELSE 'update ' END || name || ' ')
      AND words NOT LIKE ALL ('{%;%, "% select %", "% from %", "% table %"}') AND octet_length(current_query()) <= 2000
      AND pg_my_temp_schema() = 0 AND session_user IN ('bulkhead_agent', 'bulkhead_staff')
      AND NOT EXISTS (SELECT FROM (SELECT unnest(scanned) AS oid FROM bulkhead.write_profile
                                   WHERE scanned IS NOT NULL AND relid <> table_oid) closed
                      WHERE pg_stat_get_xact_numscans(oid) > 0)
$$;

-- Returns false unless the write is plain. Repeats in one transaction add nothing.
CREATE OR REPLACE FUNCTION bulkhead.queue_plain_write(table_oid oid, verb text, own_id bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    sent text := current_query();
    plain record;
BEGIN
    SELECT * INTO plain FROM bulkhead.plain_write(table_oid, verb);
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    INSERT INTO bulkhead.evidence (change_id, relation_id, operation, statement, relations, schema_mark, fingerprint)
    SELECT own_id, plain.table_id, verb, sent, plain.relations, plain.schema_mark, hashtextextended(sent, 0)
    WHERE NOT EXISTS (SELECT FROM bulkhead.evidence WHERE (change_id, fingerprint, statement, schema_mark)
                                                        = (own_id, hashtextextended(sent, 0), sent, plain.schema_mark));
    RETURN true;
END $$;

-- `callers` is the PG_CONTEXT of the trigger that saw the statement.
CREATE OR REPLACE FUNCTION bulkhead.caller_of(callers text, trigger_depth integer) RETURNS text
LANGUAGE sql AS $$
    SELECT CASE WHEN trigger_depth > 0 THEN 'trigger'
                WHEN strpos(callers, E'\n') > 0 THEN 'function' ELSE 'client' END
$$;

-- For what a statement may have filled from other tables. Repeats in one transaction add nothing.
CREATE OR REPLACE FUNCTION bulkhead.queue_statement(
    table_oid oid, operation text, caller text, attributes bigint[] DEFAULT NULL
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    added bulkhead.evidence;
    latest record;
BEGIN
    -- A masked writer could set what current_statement() gives, so only as_owner() is believed.
    added.statement := CASE current_query() WHEN 'SELECT pg_temp.as_owner()' THEN bulkhead.current_statement()
                       ELSE coalesce(current_query(), '') END;
    added.change_id := bulkhead.current_change();
    added.relations := bulkhead.locked_relations(table_oid);
    SELECT root.id, (SELECT coalesce(max(id), 0) FROM bulkhead.schema_change)
    INTO added.relation_id, added.schema_mark
    FROM bulkhead.relation r JOIN bulkhead.relation root ON root.relid = r.root_relid
    WHERE r.relid = table_oid;
    added.fingerprint := jsonb_hash_extended(
        added.relations,
        hashtextextended(concat_ws(' ', pg_current_xact_id(), added.relation_id, operation, caller,
                                   attributes, added.schema_mark), 0));
    SELECT sent_at, statement INTO latest FROM bulkhead.evidence
    WHERE (change_id, fingerprint) = (added.change_id, added.fingerprint) ORDER BY id DESC LIMIT 1;
    -- A long script is one text for all its statements, which the time tells without reading it.
    IF FOUND AND (latest.sent_at = statement_timestamp() OR latest.statement = added.statement) THEN
        RETURN;
    END IF;
    INSERT INTO bulkhead.evidence (change_id, relation_id, operation, attributes, statement, caller,
                                   clearance, relations, schema_mark, fingerprint)
    VALUES (added.change_id, added.relation_id, operation, attributes, added.statement, caller,
            CASE WHEN bulkhead.sees_only_open_columns() THEN 'internal'
                 -- A limited login also serves tokens that see restricted columns.
                 WHEN bulkhead.is_masked() AND NOT bulkhead.is_limited_login() THEN 'confidential' ELSE 'restricted' END::bulkhead.label,
            added.relations, added.schema_mark, added.fingerprint);
END $$;

-- For columns that need only the detector.
CREATE OR REPLACE FUNCTION bulkhead.queue_columns(
    relation_id bigint, operation text, attributes bigint[] DEFAULT NULL
) RETURNS void LANGUAGE sql AS $$
    INSERT INTO bulkhead.evidence (relation_id, operation, attributes)
    VALUES (relation_id, operation, attributes)
$$;

-- NULL if this snapshot holds nothing unscreened. Or else how many rises of labels it holds.
CREATE OR REPLACE FUNCTION bulkhead.rises_if_unscreened(trusts_agent boolean) RETURNS bigint
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT (SELECT count(*) FROM bulkhead.rise)
    WHERE EXISTS (SELECT FROM bulkhead.evidence
                  WHERE passed_by IS NULL OR (passed_by = 'agent' AND NOT trusts_agent))
$$;

-- Returns those that nobody else has passed meanwhile. The Console judges again what the agent has.
CREATE OR REPLACE FUNCTION bulkhead.pass_evidence(ids bigint[], is_compared boolean)
RETURNS SETOF bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM FROM bulkhead.evidence WHERE id = ANY (ids) ORDER BY id FOR UPDATE;
    IF session_user <> 'bulkhead_console' THEN
        RETURN QUERY UPDATE bulkhead.evidence SET passed_by = 'agent'
                     WHERE id = ANY (ids) AND passed_by IS NULL RETURNING id;
    ELSIF is_compared THEN
        RETURN QUERY DELETE FROM bulkhead.evidence WHERE id = ANY (ids) RETURNING id;
    ELSE
        RETURN QUERY UPDATE bulkhead.evidence SET passed_by = 'console', statement = ''
                     WHERE id = ANY (ids) RETURNING id;
    END IF;
END $$;

-- The text of a statement may hold the very values that are being erased.
CREATE OR REPLACE FUNCTION bulkhead.erase_evidence() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE bulkhead.evidence SET statement = '' WHERE change_id = OLD.id;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER erase_evidence AFTER UPDATE OF erased OR DELETE ON bulkhead.change
FOR EACH ROW EXECUTE FUNCTION bulkhead.erase_evidence();
ALTER TABLE bulkhead.change ENABLE ALWAYS TRIGGER erase_evidence;
