-- Changing a column's label, and with it the reporter's grants.

CREATE OR REPLACE FUNCTION bulkhead.relabel(
    table_oid oid, column_name text, new_label bulkhead.label, actor text, is_decision boolean
) RETURNS void LANGUAGE sql AS $$
    INSERT INTO bulkhead.schema_change (actor, command, app, object, statement)
    SELECT actor, 'LABEL', nspname, format('%s.%I', c.name, a.name), format('%s → %s', label, new_label)
    FROM bulkhead.app_class c JOIN bulkhead.relation r ON r.relid = c.oid
    JOIN bulkhead.attribute a ON a.relation_id = r.id
    WHERE c.oid = table_oid AND a.name = column_name AND label <> new_label;

    UPDATE bulkhead.attribute a SET label = new_label, decided = is_decision
    FROM bulkhead.relation part JOIN bulkhead.relation named USING (root_relid)
    WHERE named.relid = table_oid AND a.relation_id = part.id AND a.name = column_name;

    SELECT bulkhead.apply_grants();
$$;

-- For anyone. It leaves a label alone that is as high already.
CREATE OR REPLACE FUNCTION bulkhead.raise_label(table_oid oid, column_name text, new_label bulkhead.label)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
DECLARE
    change_id bigint := bulkhead.current_change();
BEGIN
    PERFORM FROM bulkhead.attribute a JOIN bulkhead.relation r ON r.id = relation_id
    WHERE relid = table_oid AND a.name = column_name AND label < new_label FOR UPDATE OF a;
    IF FOUND THEN
        PERFORM bulkhead.relabel(table_oid, column_name, new_label, actor, false)
        FROM bulkhead.change WHERE id = change_id;
    END IF;
END $$;

-- For the Console, once an admin has decided.
CREATE OR REPLACE FUNCTION bulkhead.set_label(
    table_oid oid, column_name text, new_label bulkhead.label, actor text
) RETURNS void LANGUAGE sql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
    SELECT bulkhead.relabel(table_oid, column_name, new_label, actor, true)
$$;
