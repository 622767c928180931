-- What masks/pool.py asks before it uses a connection, and its description of a table, again.

-- `state` changes with any schema or label, and with what the reader sees of this table. It is NULL
-- unless reading the table runs none of an app's code, as planning with an index's expression would.
CREATE OR REPLACE FUNCTION bulkhead.table_state(app text, name text, clearance bulkhead.label, in_conversation text)
RETURNS TABLE (state text, has_masks boolean, awaits_screening boolean)
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    RETURN QUERY
    -- The sequence moves as soon as a command runs. The rest shows it once it has committed.
    SELECT CASE WHEN is_built_in AND NOT has_code THEN md5(concat_ws(
               ' ', pg_sequence_last_value('bulkhead.schema_change_id_seq'), c.oid, columns, parts,
               (SELECT max(id) FROM bulkhead.schema_change))) END,
           is_masked,
           clearance < 'restricted' AND bulkhead.rises_if_unscreened(false) IS NOT NULL
    FROM pg_namespace n JOIN pg_class c ON relnamespace = n.oid JOIN bulkhead.relation r ON relid = c.oid,
    LATERAL (
        SELECT string_agg(concat_ws(' ', attnum, xmin, is_shown), ',' ORDER BY attnum) AS columns,
               bool_or(NOT is_shown) AS is_masked,
               bool_and(attgenerated <> 'v') AND bool_and(atttypid < 16384 OR (
                   SELECT typnamespace = 'pg_catalog'::regnamespace OR typtype = 'e'
                          OR (typtype = 'd' AND typbasetype < 16384) FROM pg_type
                   WHERE oid = atttypid AND NOT EXISTS (
                       SELECT FROM pg_cast JOIN pg_proc p ON p.oid = castfunc
                       WHERE castsource = atttypid AND pronamespace <> 'pg_catalog'::regnamespace)) IS TRUE) AS is_built_in
        FROM (SELECT a.attnum, a.xmin, atttypid, attgenerated,
                     coalesce(label <= clearance, false) OR bulkhead.is_shown(known, clearance, in_conversation) AS is_shown
              FROM pg_attribute a LEFT JOIN bulkhead.attribute known ON (relation_id, known.attnum) = (r.id, a.attnum)
              WHERE attrelid = c.oid AND a.attnum > 0 AND NOT attisdropped OFFSET 0) each) own,
    LATERAL (
        SELECT sum(part.objid::bigint) AS parts, count(used.objid) > 0 AS has_code
        FROM pg_depend part
        -- What a part such as an index uses, unless that is built in, an extension's or an enum.
        LEFT JOIN LATERAL (
            SELECT objid FROM pg_depend WHERE (classid, objid) = (part.classid, part.objid)
            AND (SELECT pronamespace <> 'pg_catalog'::regnamespace FROM pg_proc WHERE (tableoid, oid) = (refclassid, refobjid)
                 UNION ALL SELECT oprnamespace <> 'pg_catalog'::regnamespace FROM pg_operator WHERE (tableoid, oid) = (refclassid, refobjid)
                 UNION ALL SELECT typnamespace <> 'pg_catalog'::regnamespace AND typtype <> 'e' FROM pg_type
                           WHERE (tableoid, oid) = (refclassid, refobjid)) LIMIT 1) used ON true
        WHERE (part.refclassid, part.refobjid) = ('pg_class'::regclass, c.oid)
          AND part.classid IN ('pg_class'::regclass, 'pg_constraint'::regclass, 'pg_statistic_ext'::regclass)) attached
    WHERE (nspname, relname) = (app::name, table_state.name::name) AND relkind IN ('r', 'm')
      AND NOT (relhassubclass OR relispartition OR relrowsecurity);
END $$;

-- For versions.py. It counts, because transactions do not commit in the order of their numbers. A view
-- may read any table.
CREATE OR REPLACE FUNCTION bulkhead.table_version(app text, table_name text) RETURNS text
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN (
        WITH own AS (SELECT c.oid, relkind FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                     WHERE (nspname, relname) = (app::name, table_name::name)),
             read AS (SELECT id, relid FROM bulkhead.relation
                      WHERE (SELECT relkind = 'v' FROM own) OR root_relid IN (
                          SELECT root_relid FROM bulkhead.relation WHERE relid IN (
                              SELECT oid FROM own UNION ALL
                              SELECT confrelid FROM pg_constraint WHERE conrelid = (SELECT oid FROM own))))
        SELECT left(md5(concat_ws(' ', count(*), max(statement), (SELECT count(id) FROM bulkhead.schema_change),
                                  (SELECT sum(pg_relation_filenode(relid)::bigint) FROM read))), 16)
        FROM bulkhead.chunk WHERE relation_id = ANY (ARRAY(SELECT id FROM read)));
END $$;
