-- Changing a column's label, and with it the reporter's grants.

DROP FUNCTION IF EXISTS bulkhead.relabel(oid, text, bulkhead.label, text, boolean);
CREATE OR REPLACE FUNCTION bulkhead.relabel(
    table_oid oid, column_name text, new_label bulkhead.label, actor text, is_decision boolean, why text
) RETURNS void LANGUAGE sql AS $$
    INSERT INTO bulkhead.schema_change (actor, command, app, object, statement)
    SELECT actor, 'LABEL', nspname, format('%s.%I', c.name, a.name), format('%s → %s', label, new_label)
    FROM bulkhead.app_class c JOIN bulkhead.relation r ON r.relid = c.oid
    JOIN bulkhead.attribute a ON a.relation_id = r.id
    WHERE c.oid = table_oid AND a.name = column_name AND label <> new_label AND NOT is_trash;

    UPDATE bulkhead.attribute a
    SET label = new_label, decided = is_decision, reason = why,
        lowered_from = CASE WHEN label >= 'confidential' AND new_label < label THEN label ELSE lowered_from END,
        lowered_at = CASE WHEN label >= 'confidential' AND new_label < label THEN now() ELSE lowered_at END
    FROM bulkhead.relation part JOIN bulkhead.relation named USING (root_relid)
    WHERE named.relid = table_oid AND a.relation_id = part.id AND a.name = column_name;
$$;

-- A column that PostgreSQL computes from one that has just been closed holds a copy of it.
CREATE OR REPLACE FUNCTION bulkhead.close_generated(table_oid oid, column_name text) RETURNS void
LANGUAGE sql AS $$
    SELECT bulkhead.relabel(table_oid, computed.name, bulkhead.label_of_derived(source.label), 'screening',
                            false, format('It is computed from %I.', column_name))
    FROM bulkhead.relation r
    JOIN bulkhead.attribute source ON (source.relation_id, source.name) = (r.id, column_name)
    JOIN bulkhead.attribute computed ON computed.relation_id = r.id
    WHERE relid = table_oid AND computed.label < bulkhead.label_of_derived(source.label)
      AND source.attnum IN (SELECT bulkhead.generated_from(table_oid, computed.attnum))
$$;

-- A foreign key holds the values of the key that it refers to. An admin may open it again afterwards.
-- Returns the scope, with all that may have been closed in turn.
CREATE OR REPLACE FUNCTION bulkhead.close_foreign_keys(scope oid[]) RETURNS oid[]
LANGUAGE plpgsql AS $$
DECLARE
    pair record;
BEGIN
    LOOP
        SELECT conrelid, own.id, own.name, key.id AS key_id, key.label, own.label < key.label AS is_lower,
               format('It refers to %s.%I, which is %s.', target.name, key.name, key.label) AS why
        INTO pair
        FROM pg_constraint CROSS JOIN unnest(conkey, confkey) AS k (own, key)
        JOIN bulkhead.relation source ON source.relid = conrelid
        JOIN bulkhead.relation target ON target.relid = confrelid
        JOIN bulkhead.attribute own ON (own.relation_id, own.attnum) = (source.id, k.own)
        JOIN bulkhead.attribute key ON (key.relation_id, key.attnum) = (target.id, k.key)
        WHERE conrelid = ANY (scope) AND contype = 'f' AND conparentid = 0 AND key.label >= 'confidential'
          AND (key.id <> ALL (own.sources) OR (own.label < key.label AND NOT own.decided));
        EXIT WHEN NOT FOUND;
        UPDATE bulkhead.attribute SET sources = array_remove(sources, pair.key_id) || pair.key_id
        WHERE id = pair.id;
        IF pair.is_lower THEN
            PERFORM bulkhead.relabel(pair.conrelid, pair.name, pair.label, 'screening', false, pair.why);
            PERFORM bulkhead.close_generated(pair.conrelid, pair.name);
            PERFORM bulkhead.close_earlier_copies(pair.conrelid, pair.name);
            scope := bulkhead.whole_scope();
        END IF;
    END LOOP;
    RETURN scope;
END $$;

-- The tables whose grants a new label can change: its partition tree, and those that refer to that.
CREATE OR REPLACE FUNCTION bulkhead.scope_of_label(table_oid oid) RETURNS oid[]
LANGUAGE sql STABLE AS $$
    SELECT tree || ARRAY(SELECT conrelid FROM pg_constraint WHERE confrelid = ANY (tree))
    FROM bulkhead.relation, bulkhead.scope_of(ARRAY[root_relid]) AS tree WHERE relid = table_oid
$$;

-- It leaves a label alone that is as high already.
CREATE OR REPLACE FUNCTION bulkhead.raise_to(
    table_oid oid, column_name text, new_label bulkhead.label, actor text, why text
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM bulkhead.attribute a JOIN bulkhead.relation r ON r.id = relation_id
    WHERE relid = table_oid AND a.name = column_name AND label < new_label FOR UPDATE OF a;
    IF FOUND THEN
        PERFORM bulkhead.relabel(table_oid, column_name, new_label, actor, false, why);
        PERFORM bulkhead.close_generated(table_oid, column_name);
        PERFORM bulkhead.apply_grants(bulkhead.scope_of_label(table_oid));
    END IF;
END $$;

-- For screening, so that a label that is raised later reaches the copies that were made before.
CREATE OR REPLACE FUNCTION bulkhead.note_filling(attribute_id bigint, source_ids bigint[])
RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    UPDATE bulkhead.attribute SET filled_from = ARRAY(SELECT DISTINCT unnest(filled_from || added))
    FROM (SELECT ARRAY(SELECT unnest(filled_from || coalesce(origin, id))
                       FROM bulkhead.attribute WHERE id = ANY (source_ids))) AS sources (added)
    WHERE id = attribute_id AND NOT filled_from @> added
$$;

-- Someone has just said that a column's values are secret, and so is what was made of them.
CREATE OR REPLACE FUNCTION bulkhead.close_earlier_copies(table_oid oid, column_name text) RETURNS void
LANGUAGE sql AS $$
    SELECT bulkhead.raise_to(holder.relid, copy.name, source.label, 'screening',
                             format('It was filled from %s.%I, which is now %s.', root.name, source.name, source.label))
    FROM bulkhead.relation named JOIN bulkhead.relation root ON root.relid = named.root_relid
    JOIN bulkhead.attribute source ON (source.relation_id, source.name) = (root.id, column_name)
    JOIN bulkhead.attribute copy
      ON coalesce(source.origin, source.id) = ANY (copy.filled_from) OR source.id = ANY (copy.sources)
    JOIN bulkhead.relation holder ON holder.id = copy.relation_id
    WHERE named.relid = table_oid AND source.label >= 'confidential'
$$;

-- For anyone.
CREATE OR REPLACE FUNCTION bulkhead.raise_label(table_oid oid, column_name text, new_label bulkhead.label)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
DECLARE
    change_id bigint := bulkhead.current_change();
BEGIN
    PERFORM bulkhead.require_table(table_oid);
    IF EXISTS (SELECT FROM bulkhead.attribute a JOIN bulkhead.relation r ON r.id = relation_id
               WHERE relid = table_oid AND a.name = column_name AND label < new_label) THEN
        PERFORM bulkhead.raise_to(table_oid, column_name, new_label, actor, '')
        FROM bulkhead.change WHERE id = change_id;
        PERFORM bulkhead.close_earlier_copies(table_oid, column_name);
    END IF;
END $$;

-- For screening. Unless it `overrules`, the verdict yields to a person's decision.
CREATE OR REPLACE FUNCTION bulkhead.close_column(
    attribute_id bigint, new_label bulkhead.label, why text, copy_of bigint[], overrules boolean
) RETURNS void LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
DECLARE
    closed bulkhead.attribute;
BEGIN
    SELECT * INTO closed FROM bulkhead.attribute WHERE id = attribute_id AND (overrules OR NOT decided) FOR UPDATE;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    PERFORM bulkhead.raise_to(relid, closed.name, new_label, 'screening', why)
    FROM bulkhead.relation WHERE id = closed.relation_id;
    -- Whoever judges an unlabelled column should hear of the latest copy.
    UPDATE bulkhead.attribute
    SET sources = ARRAY(SELECT DISTINCT unnest(sources || copy_of)),
        reason = CASE WHEN label = 'unlabelled' THEN why ELSE reason END
    WHERE id = attribute_id;
END $$;

-- For the Console, once an admin has decided.
CREATE OR REPLACE FUNCTION bulkhead.set_label(
    table_oid oid, column_name text, new_label bulkhead.label, actor text
) RETURNS void LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
DECLARE
    before bulkhead.attribute;
BEGIN
    SELECT a.* INTO before FROM bulkhead.attribute a JOIN bulkhead.relation r ON r.id = relation_id
    WHERE relid = table_oid AND a.name = column_name FOR UPDATE OF a;
    PERFORM bulkhead.relabel(table_oid, column_name, new_label, actor, true, '');
    IF new_label > before.label THEN
        PERFORM bulkhead.close_generated(table_oid, column_name);
        PERFORM bulkhead.close_earlier_copies(table_oid, column_name);
    END IF;
    PERFORM bulkhead.apply_grants(bulkhead.scope_of_label(table_oid));
END $$;

-- For values that were copied out at some time, into a backup or to ClickHouse: the highest label
-- that their column has had since, whether it has been renamed, lowered or dropped.
CREATE OR REPLACE FUNCTION bulkhead.remembered_label(column_identity bigint, spelled text, since timestamptz)
RETURNS bulkhead.label LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT max(label) FROM (
        SELECT label FROM (
            SELECT id, origin, names, greatest(label, CASE WHEN lowered_at > since THEN lowered_from END) AS label
            FROM bulkhead.attribute
            UNION ALL SELECT id, origin, names, label FROM bulkhead.former_attribute) known
        WHERE coalesce(origin, id) = column_identity OR spelled = ANY (names)
        UNION ALL
        SELECT substring(statement FROM '→ (confidential|restricted)$')::bulkhead.label
        FROM bulkhead.schema_change WHERE (command, object) = ('LABEL', spelled) AND at > since) labels
$$;

-- For screening: the label of the closed columns that had these columns' names before them, as when
-- a table is rebuilt and renamed into place. It is no higher than the last one set under that name.
CREATE OR REPLACE FUNCTION bulkhead.labels_of_namesakes(attribute_ids bigint[])
RETURNS TABLE (attribute_id bigint, label bulkhead.label)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM (
        SELECT id, least(label, (SELECT substring(statement FROM '→ (\w+)$')::bulkhead.label FROM bulkhead.schema_change
                                 WHERE (command, object) = ('LABEL', spelled) ORDER BY id DESC LIMIT 1)) AS label
        FROM (SELECT own.id, spelled, max(earlier.label) AS label
              FROM (SELECT id, names, label FROM bulkhead.attribute WHERE label >= 'confidential'
                    UNION ALL SELECT id, names, label FROM bulkhead.former_attribute) earlier
              CROSS JOIN unnest(earlier.names) AS spelled
              JOIN bulkhead.attribute own ON own.names[cardinality(own.names)] = spelled
              WHERE own.id = ANY (attribute_ids) AND own.label < earlier.label
              GROUP BY 1, 2) highest) inherited
    WHERE label >= 'confidential'
$$;

CREATE OR REPLACE FUNCTION bulkhead.record_rise() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO bulkhead.rise (attribute_id, origin, names, before, label, reason, notes)
    SELECT NEW.id, coalesce(NEW.origin, NEW.id), NEW.names, OLD.label, NEW.label, NEW.reason,
           -- Nothing has read a part by itself that has not read the whole, or a table in the trash.
           CASE WHEN relid <> root_relid OR id IN (SELECT relation_id FROM bulkhead.trash)
                THEN '{}'::text[] END
    FROM bulkhead.relation WHERE id = NEW.relation_id;
    RETURN NULL;
END $$;

-- On the table itself, so that no route to a higher label can miss it.
CREATE OR REPLACE TRIGGER record_rise AFTER UPDATE OF label ON bulkhead.attribute
FOR EACH ROW WHEN (NEW.label > OLD.label) EXECUTE FUNCTION bulkhead.record_rise();
ALTER TABLE bulkhead.attribute ENABLE ALWAYS TRIGGER record_rise;
