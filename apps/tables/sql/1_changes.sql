-- Changes: who is acting in this transaction, its phases, and which changes it takes back.
--
-- These files are run again after every migration. A release that changes a function's signature
-- drops the old function in one.
--
-- The SECURITY DEFINER functions run as the superuser, so none of them may read an app table, cast
-- one of its values or call an app's function: each of those can run SQL that the agent wrote.

CREATE OR REPLACE FUNCTION bulkhead.change_so_far() RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT id FROM bulkhead.change WHERE xid = pg_current_xact_id() AND began_at = now());
END $$;

CREATE OR REPLACE FUNCTION bulkhead.login_name() RETURNS text
LANGUAGE sql AS $$
    SELECT CASE WHEN bulkhead.base_login() IN ('bulkhead_agent', 'bulkhead_masked_agent', 'bulkhead_masked_proposal') THEN 'agent'
                WHEN session_user = 'bulkhead_db' THEN 'operator' ELSE 'staff' END
$$;

-- A client that opened no change gets one in its login's name.
CREATE OR REPLACE FUNCTION bulkhead.new_change() RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    new_id bigint;
BEGIN
    INSERT INTO bulkhead.change (actor, by_agent, summary)
    VALUES (bulkhead.login_name(), bulkhead.login_name() = 'agent', left(current_query(), 500)) RETURNING id INTO new_id;
    RETURN new_id;
END $$;

CREATE OR REPLACE FUNCTION bulkhead.current_change() RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    RETURN coalesce(bulkhead.change_so_far(), bulkhead.new_change());
END $$;

-- The Console carries out an agent's proposals with its own login, and in that agent's name.
CREATE OR REPLACE FUNCTION bulkhead.require_own(change_id bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    agent text := coalesce((SELECT actor FROM bulkhead.change WHERE id = bulkhead.change_so_far() AND by_agent),
                           CASE bulkhead.login_name() WHEN 'agent' THEN 'agent' END);
BEGIN
    IF agent IS NOT NULL AND NOT EXISTS (SELECT FROM bulkhead.change WHERE id = change_id AND by_agent AND actor = agent) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('The agent can undo only its own changes, and %s is not one.', change_id),
            HINT = 'Ask a member of staff to do it.';
    END IF;
END $$;

-- Works once in a transaction, so a trigger that runs later cannot pass the blame to someone else.
-- On the agent's logins, any name but a token's is `agent`.
CREATE OR REPLACE FUNCTION bulkhead.open_change(actor text, is_agent boolean, summary text, conversation text)
RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    new_id bigint;
BEGIN
    PERFORM bulkhead.require_bound_call();
    IF NOT bulkhead.check_token(actor, now()) AND bulkhead.login_name() = 'agent' THEN
        actor := 'agent';
    END IF;
    INSERT INTO bulkhead.change (actor, by_agent, summary, conversation, is_opened, may_quote)
    VALUES (actor, is_agent OR bulkhead.login_name() = 'agent', left(summary, 500), left(conversation, 100), true,
            EXISTS (SELECT FROM public.tokens_token t WHERE t.name = actor AND t.is_agent AND unmasked <> 'internal'))
    RETURNING id INTO new_id;
    RETURN new_id;
END $$;

-- Makes this transaction one more step of an earlier change, as a cleanup's batches are.
CREATE OR REPLACE FUNCTION bulkhead.continue_change(change_id bigint) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE bulkhead.change SET xid = pg_current_xact_id(), began_at = now(), open_phase = NULL
    WHERE id = change_id;
    IF NOT FOUND OR session_user <> 'bulkhead_staff' THEN
        RAISE insufficient_privilege USING MESSAGE = format('Change %s cannot be continued.', change_id);
    ELSIF EXISTS (SELECT FROM bulkhead.reversal r WHERE r.change_id = continue_change.change_id) THEN
        RAISE 'Change % was undone while it was under way.', change_id;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION bulkhead.refuse_commit() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'The statements run as one transaction, so they may not COMMIT part of the way.';
END $$;

CREATE OR REPLACE FUNCTION bulkhead.phase_so_far() RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT open_phase FROM bulkhead.change WHERE xid = pg_current_xact_id() AND began_at = now());
END $$;

CREATE OR REPLACE FUNCTION bulkhead.current_phase() RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    change_id bigint := bulkhead.current_change();
    phase bigint := bulkhead.phase_so_far();
BEGIN
    IF phase IS NULL THEN
        UPDATE bulkhead.change SET open_phase = nextval('bulkhead.statement_id') WHERE id = change_id
        RETURNING open_phase INTO phase;
    END IF;
    RETURN phase;
END $$;

-- Returns a number that is below those of all later phases and statements.
CREATE OR REPLACE FUNCTION bulkhead.end_phase() RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE bulkhead.change SET open_phase = NULL
    WHERE xid = pg_current_xact_id() AND began_at = now() AND open_phase IS NOT NULL;
    RETURN nextval('bulkhead.statement_id');
END $$;

-- Changes are undone in the reverse order of this. Their ids give only the order in which they began.
CREATE OR REPLACE FUNCTION bulkhead.position_of(target bigint) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT coalesce(greatest((SELECT max(statement) FROM bulkhead.chunk WHERE change_id = target),
                             (SELECT max(phase) FROM bulkhead.step WHERE change_id = target),
                             (SELECT max(phase) FROM bulkhead.alteration WHERE change_id = target)), 0)
$$;

-- Waits for any other undo of that change, or step of it, that is under way, and stops the next.
CREATE OR REPLACE FUNCTION bulkhead.begin_undo(target bigint) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own_id bigint := bulkhead.current_change();
    since timestamptz;
BEGIN
    PERFORM bulkhead.require_own(target);
    SELECT began_at INTO STRICT since FROM bulkhead.change WHERE id = target FOR UPDATE;
    UPDATE bulkhead.change SET restores = least(restores, since) WHERE id = own_id;
END $$;

-- Whether an undo is in effect decides whether what it took back is, and so on down the chain.
CREATE OR REPLACE FUNCTION bulkhead.set_undone(target bigint, undo bigint, above bigint[] DEFAULT '{}')
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    taken record;
    later bigint;
BEGIN
    DELETE FROM bulkhead.undone WHERE change_id = target;
    INSERT INTO bulkhead.undone SELECT target, undo WHERE undo IS NOT NULL;
    -- A rewind took its changes back newest first, and its undo does them again oldest first.
    FOR taken IN SELECT * FROM bulkhead.reversal WHERE undo_id = target
                 ORDER BY CASE WHEN undo IS NULL THEN id ELSE -id END
    LOOP
        SELECT undo_id INTO later FROM bulkhead.reversal r
        WHERE r.change_id = taken.change_id AND r.id > taken.id AND undo_id <> ALL (above)
          AND NOT EXISTS (SELECT FROM bulkhead.undone WHERE undone.change_id = r.undo_id);
        IF FOUND THEN
            RAISE 'Change % has been undone again since, by change %. Undo that first.', taken.change_id, later;
        ELSIF taken.is_whole THEN
            PERFORM bulkhead.set_undone(taken.change_id, CASE WHEN undo IS NULL THEN target END, above || target);
        END IF;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION bulkhead.finish_undo(target bigint, left_alone bulkhead.leftover[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own_id bigint := bulkhead.current_change();
    new_id bigint;
BEGIN
    PERFORM bulkhead.require_own(target);
    INSERT INTO bulkhead.reversal (undo_id, change_id, position, is_whole)
    VALUES (own_id, target, bulkhead.position_of(target), left_alone = '{}') RETURNING id INTO new_id;
    INSERT INTO bulkhead.leftover SELECT new_id, relation_id, statement, place, attributes FROM unnest(left_alone);
    IF left_alone = '{}' THEN
        PERFORM bulkhead.set_undone(target, own_id);
    END IF;
END $$;
