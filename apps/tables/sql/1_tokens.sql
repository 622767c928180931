-- The names of agents and of programs' tokens, which are kept in apps/console/tokens.

-- As TokenManager.live() has them. `owner_role` is NULL for the operator's.
CREATE OR REPLACE FUNCTION bulkhead.live_tokens()
RETURNS TABLE (name text, read_only boolean, unmasked text, created_at timestamptz, owner_role text)
LANGUAGE sql AS $$
    SELECT t.name::text, read_only, unmasked::text, t.created_at, owner.role::text
    FROM public.tokens_token t LEFT JOIN public.console_staff owner ON owner.id = owner_id
    WHERE revoked_at IS NULL AND coalesce(expires_at > clock_timestamp(), true) AND coalesce(owner.is_active, true)
$$;

-- Whether the name is a token's. One that may not write now, or was made anew after `since`, is refused.
CREATE OR REPLACE FUNCTION bulkhead.check_token(actor text, since timestamptz) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    token record;
BEGIN
    IF NOT EXISTS (SELECT FROM public.tokens_token WHERE name = actor) THEN
        RETURN false;
    END IF;
    SELECT * INTO token FROM bulkhead.live_tokens() WHERE name = actor AND created_at <= since;
    IF NOT FOUND THEN
        RAISE invalid_authorization_specification USING
            MESSAGE = format('The token %s has ended, so nothing was done.', actor),
            HINT = 'Ask its owner for a new one.';
    ELSIF token.read_only OR token.owner_role = 'viewer' THEN
        RAISE insufficient_privilege USING MESSAGE = format('%s is read-only.', actor);
    END IF;
    RETURN true;
END $$;

-- The last statement of a token's change, since the token may have ended while that ran.
CREATE OR REPLACE FUNCTION bulkhead.require_live_token() RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT bulkhead.check_token(actor, began_at) FROM bulkhead.change WHERE id = bulkhead.change_so_far()
$$;

-- The only way in which the agent's role can name who asks. Any name but a token's is `agent`.
CREATE OR REPLACE FUNCTION bulkhead.file_request(kind text, source text, agent text) RETURNS bigint
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT bulkhead.require_bound_call();
    INSERT INTO public.approvals_request (kind, source, asked_by, by_agent)
    VALUES (kind, source, CASE WHEN bulkhead.check_token(agent, clock_timestamp()) THEN agent ELSE 'agent' END, true)
    RETURNING id
$$;

-- The same for a check, which leaves no request. Its findings confirm guesses, so it is rationed.
CREATE OR REPLACE FUNCTION bulkhead.file_check(kind text, source text, agent text) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    hourly CONSTANT int := 60;
    asker text := CASE WHEN bulkhead.check_token(agent, clock_timestamp()) THEN agent ELSE 'agent' END;
    number bigint;
BEGIN
    PERFORM bulkhead.require_bound_call();
    PERFORM pg_advisory_xact_lock(hashtextextended('check:' || asker, 0));
    IF (SELECT count(*) FROM public.approvals_check
        WHERE asked_by = asker AND asked_at > now() - interval '1 hour') >= hourly THEN
        RAISE configuration_limit_exceeded USING
            MESSAGE = format('%s has had its %s checks of this hour.', asker, hourly),
            HINT = 'Wait, or submit it unchecked.';
    END IF;
    INSERT INTO public.approvals_check (kind, source, asked_by) VALUES (kind, source, asker)
    RETURNING id INTO number;
    RETURN number;
END $$;
