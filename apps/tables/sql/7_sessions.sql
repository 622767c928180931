-- People and agents share logins, so no role has pg_terminate_backend. This is for Bulkhead's own
-- time limits, and ends only a session of the caller's login.
CREATE OR REPLACE FUNCTION bulkhead.end_own_session(process integer) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT bulkhead.require_bound_call();
    SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE (pid, usename) = (process, session_user);
$$;
