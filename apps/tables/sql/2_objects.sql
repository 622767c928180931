-- Keeping bulkhead.object in step with the catalog, and recording each difference for undo.

-- Gives an id to each new object in the scope. Returns whether PostgreSQL has made any one anew,
-- as it does with the indexes and foreign keys of a column whose type changes.
CREATE OR REPLACE FUNCTION bulkhead.identify_objects(scope oid[]) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    member record;
    parent bulkhead.object;
    gone bulkhead.object;
    members bigint[];
    is_remade boolean := false;
BEGIN
    members := ARRAY(SELECT id FROM bulkhead.members_of(scope) JOIN bulkhead.object USING (objid, objsubid, classid));
    UPDATE bulkhead.object o SET objid = NULL, known = CASE o.kind
        WHEN 'column' THEN (SELECT to_jsonb(a) FROM bulkhead.attribute a WHERE id = o.known_id)
        ELSE (SELECT to_jsonb(r) FROM bulkhead.relation r WHERE id = o.known_id) END
    WHERE id IN (SELECT id FROM bulkhead.object WHERE top = ANY (scope) AND objid IS NOT NULL
                 EXCEPT SELECT unnest(members));

    FOR member IN SELECT m.*, o.id, o.name AS old_name, o.parent_id AS old_parent
                  FROM bulkhead.members_of(scope) WITH ORDINALITY AS m
                  LEFT JOIN bulkhead.object o USING (objid, objsubid, classid)
                  WHERE o.id IS NULL OR o.name <> m.name OR m.parent_class = 'pg_namespace'::regclass
                  ORDER BY ordinality
    LOOP
        SELECT * INTO parent FROM bulkhead.object
        WHERE (objid, objsubid, classid) = (member.parent_oid, member.parent_sub, member.parent_class);
        parent.id := coalesce(parent.id, 0);
        IF member.id IS NOT NULL THEN
            UPDATE bulkhead.object SET name = member.name, parent_id = parent.id
            WHERE id = member.id AND (name, parent_id) <> (member.name, parent.id);
            CONTINUE;
        END IF;
        -- What holds no data is known by its name. Anything else is a new object, unless it is awaited.
        SELECT * INTO gone FROM bulkhead.object
        WHERE (parent_id, name, kind) = (parent.id, member.name, member.kind) AND objid IS NULL
          AND (awaited_in IN (0, bulkhead.change_so_far()) OR parent.kind = 'view'
               OR kind NOT IN ('table', 'column', 'materialized view', 'sequence', 'type'))
        ORDER BY awaited_in IN (0, bulkhead.change_so_far()) IS TRUE DESC, state IS NOT NULL DESC, id DESC LIMIT 1;
        IF FOUND THEN
            is_remade := is_remade OR gone.state IS NOT NULL;
            UPDATE bulkhead.object SET objid = member.objid, objsubid = member.objsubid, top = member.top, awaited_in = NULL
            WHERE id = gone.id;
        ELSE
            INSERT INTO bulkhead.object (kind, parent_id, name, classid, objid, objsubid, top)
            VALUES (member.kind, parent.id, member.name, member.classid, member.objid, member.objsubid, member.top);
        END IF;
    END LOOP;
    RETURN is_remade;
END $$;

-- For an undo, which is about to make these objects again, and no others.
-- Their rows, labels and history are theirs again.
CREATE OR REPLACE FUNCTION bulkhead.await_objects(ids bigint[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    change_id bigint := bulkhead.current_change();
BEGIN
    UPDATE bulkhead.object SET awaited_in = NULL WHERE awaited_in = change_id;
    UPDATE bulkhead.object SET awaited_in = change_id WHERE id = ANY (ids);
END $$;

CREATE OR REPLACE FUNCTION bulkhead.record_alteration(
    o bulkhead.object, state_before jsonb, state_after jsonb, are_values_rewritten boolean DEFAULT false
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    added bulkhead.alteration;
BEGIN
    PERFORM bulkhead.require_allowed(o, state_before, state_after);
    INSERT INTO bulkhead.alteration AS earlier
    VALUES (bulkhead.current_change(), bulkhead.current_phase(), o.id,
            (SELECT known_id FROM bulkhead.object
             WHERE id = ANY (ARRAY[o.id, o.parent_id, (SELECT parent_id FROM bulkhead.object WHERE id = o.parent_id)])
               AND kind IN ('table', 'materialized view')),
            state_before, state_after, are_values_rewritten)
    ON CONFLICT (phase, object_id) DO UPDATE
    SET after = excluded.after, is_rewritten = earlier.is_rewritten OR excluded.is_rewritten,
        before = jsonb_strip_nulls(jsonb_build_object('position', excluded.before -> 'position')) || earlier.before
    RETURNING * INTO added;
    IF added.before IS NOT DISTINCT FROM added.after AND (added.before IS NULL OR NOT added.is_rewritten) THEN
        DELETE FROM bulkhead.alteration WHERE (phase, object_id) = (added.phase, o.id);
    END IF;
END $$;

-- For an undo that has set triggers, rules or constraints aside while it put rows back.
CREATE OR REPLACE FUNCTION bulkhead.forget_suspended(since bigint) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    DELETE FROM bulkhead.alteration WHERE change_id = bulkhead.change_so_far() AND phase > since AND object_id IN (
        SELECT object_id FROM (SELECT DISTINCT ON (object_id) object_id, before FROM bulkhead.alteration
                               WHERE change_id = bulkhead.change_so_far() AND phase > since ORDER BY object_id, phase) first
        JOIN bulkhead.object o ON o.id = object_id
        WHERE before = state AND (kind IN ('trigger', 'rule', 'constraint') OR (kind = 'column' AND NOT EXISTS (
            SELECT FROM bulkhead.alteration WHERE object_id = o.id AND phase > since
            AND (is_rewritten OR before - 'not_null' IS DISTINCT FROM after - 'not_null')))))
$$;

-- Whether the two states differ in what other definitions call the object, or its values.
CREATE OR REPLACE FUNCTION bulkhead.is_renamed(before jsonb, after jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT before IS NOT NULL AND after IS NOT NULL
       AND (before -> 'name', before -> 'parent', before -> 'labels')
           IS DISTINCT FROM (after -> 'name', after -> 'parent', after -> 'labels')
$$;

-- A new name changes the text of every definition that uses it, and nothing else about them. So a
-- renaming is a phase of its own, in which only what was renamed is recorded. The text that any other
-- phase has recorded is then right for the moment at which that phase is undone.
CREATE OR REPLACE FUNCTION bulkhead.describe_objects(
    scope oid[], is_recorded boolean, is_remade boolean, only_id bigint DEFAULT NULL
) RETURNS void LANGUAGE plpgsql
SET datestyle = 'ISO, YMD' SET intervalstyle = postgres SET timezone = 'UTC' SET extra_float_digits = 1
SET bytea_output = hex SET lc_monetary = 'C' SET quote_all_identifiers = off SET standard_conforming_strings = on AS $$
DECLARE
    own_scope oid[] := scope;
    found_states jsonb;
    is_renaming boolean;
    is_alone boolean;
    each record;
    o bulkhead.object;
    before jsonb;
BEGIN
    FOR round IN 1 .. 2 LOOP
        SELECT jsonb_object_agg(id, now), coalesce(bool_or(bulkhead.is_renamed(state, now)), false),
               coalesce(bool_or(state IS NOT NULL AND now IS NOT NULL
                                AND state -> 'partition_of' IS DISTINCT FROM now -> 'partition_of'), false)
        INTO found_states, is_renaming, is_alone
        FROM (SELECT id, state, position, objid,
                     CASE WHEN objid IS NULL THEN NULL WHEN top = ANY (own_scope) THEN bulkhead.state_of(listed)
                          ELSE bulkhead.state_unless_locked(listed) END AS now
              FROM bulkhead.object listed WHERE top = ANY (scope) AND id = coalesce(only_id, id) OFFSET 0) described
        WHERE state IS DISTINCT FROM now OR position IS NOT NULL OR objid IS NULL;
        EXIT WHEN round = 2 OR NOT (is_recorded AND (is_renaming OR is_alone OR is_remade));
        scope := bulkhead.with_dependants(scope);
        PERFORM bulkhead.identify_objects(scope);
    END LOOP;

    is_alone := is_recorded AND (is_alone OR is_renaming);
    PERFORM bulkhead.end_phase() WHERE is_alone;
    FOR each IN SELECT key::bigint AS id, nullif(value, 'null') AS state FROM jsonb_each(found_states) LOOP
        SELECT * INTO STRICT o FROM bulkhead.object WHERE id = each.id;
        before := o.state;
        IF o.position IS NOT NULL THEN
            IF o.objid IS NULL OR o.position <> bulkhead.position_now(o.objid) THEN
                before := before || o.position;
            END IF;
        END IF;
        IF is_recorded AND before IS DISTINCT FROM each.state
           AND (NOT is_renaming OR bulkhead.is_renamed(before, each.state)) THEN
            PERFORM bulkhead.record_alteration(o, before, each.state);
        END IF;
        UPDATE bulkhead.object
        SET state = each.state, position = NULL, top = CASE WHEN objid IS NOT NULL THEN top END,
            needs = ARRAY(SELECT jsonb_array_elements(each.state -> 'needs')::bigint),
            app_id = coalesce((each.state -> 'app')::bigint, app_id), spelled = coalesce(each.state ->> 'spelled', spelled)
        WHERE id = each.id;
    END LOOP;
    PERFORM bulkhead.end_phase() WHERE is_alone;
END $$;
