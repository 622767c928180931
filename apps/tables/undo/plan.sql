-- From the events of one change in one table to a plan: for each row, what it was before the
-- change and what it was after. Either is NULL where the row did not exist.

-- One event's result is the next one's start. Equal rows are interchangeable, so the n-th event
-- that produced some row is linked to the n-th that consumed it.
CREATE TABLE pg_temp.links AS
SELECT produced.id, consumed.id AS next_id, consumed.after
FROM (SELECT id, after AS line, row_number() OVER (PARTITION BY after ORDER BY id) AS n
      FROM pg_temp.events WHERE after IN (SELECT before FROM pg_temp.events)) produced
JOIN (SELECT id, before AS line, after, row_number() OVER (PARTITION BY before ORDER BY id) AS n
      FROM pg_temp.events WHERE before IN (SELECT after FROM pg_temp.events)) consumed USING (line, n);
CREATE INDEX ON pg_temp.links (id);
ANALYZE pg_temp.links;

CREATE TABLE {plan} AS
WITH RECURSIVE walk (id, before, after) AS (
    SELECT id, before, after FROM pg_temp.events e
    WHERE NOT EXISTS (SELECT FROM pg_temp.links WHERE next_id = e.id)
    UNION ALL
    SELECT next_id, walk.before, links.after FROM walk JOIN pg_temp.links USING (id)
)
SELECT id, before, after, NULL::oid AS at_table, NULL::tid AS at_tuple, NULL::text AS conflict
FROM walk
WHERE NOT EXISTS (SELECT FROM pg_temp.links WHERE links.id = walk.id)
  AND before IS DISTINCT FROM after;
ANALYZE {plan};

DROP TABLE pg_temp.events, pg_temp.links;
