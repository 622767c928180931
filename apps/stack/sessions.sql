-- Every client's session, with what it holds and what it waits for. Never its SQL, which may hold
-- values. Tables have names only in the database that this runs in.
WITH locks AS MATERIALIZED (
    SELECT l.*, CASE WHEN c.oid IS NOT NULL THEN format('%I.%I', nspname, relname) END AS name,
           nspname, relkind
    FROM pg_locks l
    LEFT JOIN pg_class c ON c.oid = relation
         AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    LEFT JOIN pg_namespace n ON n.oid = relnamespace
    WHERE locktype <> 'virtualxid' OR NOT granted
),
held AS (
    SELECT pid, count(*) FILTER (WHERE NOT fastpath) AS locks,
           array_agg(DISTINCT name) FILTER (
               WHERE relkind IN ('r', 'p', 'v', 'm') AND mode <> 'AccessShareLock'
                 AND nspname !~ '^(pg_|bulkhead$)') AS tables,
           bool_or(nspname = 'public'
                   AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock'))
               AS locks_platform_table,
           -- Whoever waits for a row holds its tuple meanwhile.
           min(name) FILTER (WHERE locktype = 'tuple') AS row_of
    FROM locks WHERE granted GROUP BY pid
)
SELECT a.pid, usename AS login, datname AS database, application_name AS application,
       backend_start AS connected_at, xact_start AS began_at,
       CASE WHEN state ~ '^idle' THEN state_change END AS idle_since,
       coalesce(held.locks, 0) AS locks, coalesce(tables[:20], '{}') AS tables,
       coalesce(locks_platform_table, false) AS locks_platform_table,
       awaited.waitstart AS waiting_since,
       CASE WHEN awaited.locktype = 'relation' THEN awaited.name
            ELSE 'a row of ' || coalesce(awaited.name, row_of) END AS waits_for,
       CASE WHEN awaited.pid IS NULL THEN '{}' ELSE pg_blocking_pids(a.pid) END AS blocked_by,
       ARRAY(SELECT pid FROM locks
             WHERE awaited.locktype = 'relation' AND granted
               AND (database, relation) = (awaited.database, awaited.relation)
             GROUP BY pid HAVING bool_and(mode = 'AccessShareLock')) AS blocked_by_readers
FROM pg_stat_activity a
LEFT JOIN held USING (pid)
LEFT JOIN locks awaited ON awaited.pid = a.pid AND NOT granted
WHERE backend_type = 'client backend' AND usename IS NOT NULL AND datname IS NOT NULL
  AND a.pid <> pg_backend_pid()
ORDER BY xact_start, backend_start
