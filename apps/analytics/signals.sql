-- The site chooses the time, and one that ClickHouse cannot hold must not stop the flow.
SELECT id, date_trunc('second', least(greatest(occurred_at, '2000-01-01Z'), '2100-01-01Z')),
       kind, slug, visitor, referrer
FROM bridge_signal WHERE id > {last} ORDER BY id LIMIT {rows}
