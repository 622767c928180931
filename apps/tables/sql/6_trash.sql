-- Moving whole tables to the trash and back.

CREATE OR REPLACE FUNCTION bulkhead.tree_of(table_oid oid) RETURNS SETOF oid
LANGUAGE sql AS $$
    SELECT table_oid UNION SELECT relid::oid FROM pg_partition_tree(table_oid)
$$;

-- What would follow the table into the trash and go on using it there.
CREATE OR REPLACE FUNCTION bulkhead.dependants_of(table_oid oid) RETURNS SETOF text
LANGUAGE sql AS $$
    WITH parts AS (SELECT oid, reltype FROM pg_class WHERE oid IN (SELECT bulkhead.tree_of(table_oid)))
    SELECT DISTINCT replace(pg_describe_object(classid, objid, 0), 'rule _RETURN on ', '')
    FROM pg_depend d, parts
    WHERE deptype = 'n'
      AND (refclassid, refobjid) IN (('pg_class'::regclass, parts.oid), ('pg_type'::regclass, reltype))
      AND NOT EXISTS (SELECT FROM pg_depend own, parts owner
                      WHERE (own.classid, own.objid, own.refobjid) = (d.classid, d.objid, owner.oid)
                        AND own.deptype IN ('a', 'i'))
$$;

CREATE OR REPLACE FUNCTION bulkhead.add_step(table_oid oid, action text, name text) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO bulkhead.step (change_id, relation_id, action, name)
    SELECT bulkhead.current_change(), id, action, add_step.name FROM bulkhead.relation WHERE relid = table_oid
$$;

-- With `copy_of`, the table is filed as a copy of that one, under its name.
CREATE OR REPLACE FUNCTION bulkhead.trash_table(table_oid oid, copy_of oid DEFAULT NULL)
RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
DECLARE
    filed_as bulkhead.app_class;
    dependants text;
    keys jsonb;
    key_name text;
    trash_id bigint;
    part regclass;
BEGIN
    PERFORM bulkhead.require_fresh_snapshots();
    SELECT * INTO STRICT filed_as FROM bulkhead.app_class WHERE oid = coalesce(copy_of, table_oid);
    PERFORM FROM bulkhead.app_class
    WHERE oid = table_oid AND relkind IN ('r', 'p') AND NOT is_trash AND NOT relispartition;
    IF NOT FOUND THEN
        RAISE '% is not a table of its own.', filed_as.name USING HINT =
            'A view holds no data, so DROP VIEW is allowed. A partition must be detached first.';
    END IF;
    EXECUTE format('LOCK TABLE %s', table_oid::regclass);
    SELECT string_agg(name, ', ') INTO dependants FROM bulkhead.dependants_of(table_oid) AS name;
    IF dependants IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING HINT = 'Drop that first.',
            MESSAGE = format('%s is still needed by %s.', filed_as.name, dependants);
    END IF;

    SELECT coalesce(jsonb_object_agg(conname, pg_get_constraintdef(oid)), '{}') INTO keys
    FROM pg_constraint
    WHERE conrelid = table_oid AND contype = 'f' AND confrelid <> table_oid AND conparentid = 0;
    FOR key_name IN SELECT jsonb_object_keys(keys) LOOP
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', table_oid::regclass, key_name);
    END LOOP;

    INSERT INTO bulkhead.trash (relation_id, change_id, app, name, is_copy, foreign_keys)
    SELECT id, bulkhead.current_change(), filed_as.nspname, filed_as.relname, copy_of IS NOT NULL, keys
    FROM bulkhead.relation WHERE relid = table_oid RETURNING id INTO STRICT trash_id;
    EXECUTE format('CREATE SCHEMA %I', 'bulkhead_trash_' || trash_id);
    FOR part IN SELECT bulkhead.tree_of(table_oid) LOOP
        EXECUTE format('ALTER TABLE %s SET SCHEMA %I', part, 'bulkhead_trash_' || trash_id);
    END LOOP;

    IF copy_of IS NULL THEN
        PERFORM bulkhead.add_step(table_oid, 'trashed', filed_as.name);
        PERFORM bulkhead.log_schema_change('TRASH', filed_as.nspname, filed_as.name);
    ELSE
        PERFORM bulkhead.file_as_copy(table_oid, copy_of, filed_as.name);
    END IF;
    PERFORM bulkhead.settle();
    RETURN trash_id;
END $$;

CREATE OR REPLACE FUNCTION bulkhead.file_as_copy(copy_oid oid, original_oid oid, original_name text)
RETURNS void LANGUAGE sql AS $$
    -- Anyone can file any table as a copy, so this only ever raises a label.
    UPDATE bulkhead.attribute copy SET label = original.label
    FROM bulkhead.attribute original, bulkhead.relation copies, bulkhead.relation originals
    WHERE (copies.relid, originals.relid) = (copy_oid, original_oid) AND copy.name = original.name
      AND (copy.relation_id, original.relation_id) = (copies.id, originals.id) AND copy.label < original.label;

    DELETE FROM bulkhead.step USING bulkhead.relation r
    WHERE (relid, relation_id, change_id) = (copy_oid, r.id, bulkhead.change_so_far());
    -- No longer this transaction's own, which it could drop.
    UPDATE bulkhead.relation SET created_in = NULL WHERE relid = copy_oid;
    SELECT bulkhead.add_step(copy_oid, 'copied', original_name);
$$;

-- Runs as whoever inserts into bulkhead.copied, so that the superuser reads no app table. Being
-- the trigger of a table that they do not own, it cannot be skipped: the row proves the copy.
CREATE OR REPLACE FUNCTION bulkhead.make_copy() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    copy_name text;
BEGIN
    SELECT format('%s.%I', relnamespace::regnamespace, left(relname, 15) || '_copy_' || NEW.xid)
    INTO STRICT copy_name FROM pg_class WHERE oid = NEW.relid;
    EXECUTE format('LOCK TABLE %s', NEW.relid::regclass);
    EXECUTE format('CREATE TABLE %s (LIKE %s INCLUDING INDEXES)', copy_name, NEW.relid::regclass);
    EXECUTE format('INSERT INTO %s TABLE %s', copy_name, NEW.relid::regclass);
    NEW.copy_relid := copy_name::regclass;
    PERFORM bulkhead.trash_table(NEW.copy_relid, NEW.relid);
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER make_copy BEFORE INSERT ON bulkhead.copied
FOR EACH ROW EXECUTE FUNCTION bulkhead.make_copy();

-- Only a copy that make_copy has made takes its original's low labels, and people's decisions.
CREATE OR REPLACE FUNCTION bulkhead.label_copy() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    copy_id bigint := (SELECT id FROM bulkhead.relation WHERE relid = NEW.copy_relid);
BEGIN
    UPDATE bulkhead.attribute copy
    SET (label, decided, origin, names, reason, sources, filled_from, lowered_from, lowered_at) =
        (o.label, o.decided, coalesce(o.origin, o.id), o.names, o.reason, o.sources, o.filled_from,
         o.lowered_from, o.lowered_at)
    FROM bulkhead.attribute o JOIN bulkhead.relation r ON r.id = o.relation_id
    WHERE relid = NEW.relid AND (copy.relation_id, copy.name) = (copy_id, o.name);
    -- Screening may yet close one of the original's columns.
    DELETE FROM bulkhead.evidence WHERE relation_id = copy_id;
    PERFORM bulkhead.queue_statement(NEW.copy_relid, 'copy', 'client');
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER label_copy AFTER INSERT ON bulkhead.copied
FOR EACH ROW EXECUTE FUNCTION bulkhead.label_copy();

-- A label may have been raised since, on a column that has had this one's name or identity.
CREATE OR REPLACE FUNCTION bulkhead.catch_up_labels(entry bulkhead.trash) RETURNS void
LANGUAGE sql AS $$
    UPDATE bulkhead.attribute own SET label = since.label
    FROM (SELECT a.name, max(label) AS label
          FROM bulkhead.relation r JOIN bulkhead.attribute a ON a.relation_id = r.id
          LEFT JOIN bulkhead.trash t ON t.relation_id = r.id
          WHERE label <> 'unlabelled'
            AND (r.name = format('%I.%I', entry.app, entry.name)
                 OR (t.app, t.name) = (entry.app, entry.name) AND t.id > entry.id)
          GROUP BY a.name) since
    WHERE (own.relation_id, own.name) = (entry.relation_id, since.name) AND own.label < since.label;

    UPDATE bulkhead.attribute own SET label = since.label
    FROM (SELECT origin, max(label) AS label
          FROM (SELECT id, coalesce(origin, id) AS origin, label FROM bulkhead.attribute
                WHERE relation_id NOT IN (SELECT relation_id FROM bulkhead.trash WHERE id < entry.id)
                UNION ALL SELECT id, coalesce(origin, id), label FROM bulkhead.former_attribute
                WHERE id > (SELECT max(id) FROM bulkhead.attribute WHERE relation_id = entry.relation_id)) known
          WHERE label >= 'confidential' GROUP BY 1) since
    WHERE own.relation_id = entry.relation_id AND coalesce(own.origin, own.id) = since.origin
      AND own.label < since.label;
$$;

CREATE OR REPLACE FUNCTION bulkhead.restore_table(trash_id bigint, new_app text, new_name text)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
DECLARE
    entry bulkhead.trash;
    table_oid regclass;
    app_oid oid;
    part record;
BEGIN
    PERFORM bulkhead.require_fresh_snapshots();
    DELETE FROM bulkhead.trash WHERE id = trash_id RETURNING * INTO STRICT entry;
    PERFORM bulkhead.require_own(entry.change_id);
    SELECT relid INTO STRICT table_oid FROM bulkhead.relation WHERE id = entry.relation_id;
    SELECT oid INTO STRICT app_oid FROM bulkhead.app_schema WHERE nspname = new_app AND NOT is_trash;
    PERFORM bulkhead.catch_up_labels(entry);

    IF (SELECT relname FROM pg_class WHERE oid = table_oid) <> new_name THEN
        EXECUTE format('ALTER TABLE %s RENAME TO %I', table_oid, new_name);
    END IF;
    -- Its indexes, sequences and partitions may have namesakes by now.
    FOR part IN
        SELECT oid::regclass AS name, relname FROM pg_class
        WHERE relnamespace = ('bulkhead_trash_' || trash_id)::regnamespace AND oid <> table_oid
          AND relname IN (SELECT relname FROM pg_class WHERE relnamespace = app_oid)
    LOOP
        EXECUTE format('ALTER TABLE %s RENAME TO %I', part.name, left(part.relname, 40) || '_' || trash_id);
    END LOOP;
    FOR part IN SELECT bulkhead.tree_of(table_oid)::regclass AS name LOOP
        EXECUTE format('ALTER TABLE %s SET SCHEMA %I', part.name, new_app);
    END LOOP;
    EXECUTE format('DROP SCHEMA %I', 'bulkhead_trash_' || trash_id);

    -- Its values could not be read while it lay in the trash.
    PERFORM bulkhead.queue_columns(entry.relation_id, 'found');
    PERFORM bulkhead.add_step(table_oid, 'restored', format('%I.%I', new_app, new_name));
    PERFORM bulkhead.log_schema_change('RESTORE', new_app, format('%I.%I', new_app, new_name));
    PERFORM bulkhead.settle();
END $$;
