-- Sixty days of visits to 500 pages, a few of which get most, from 200 other sites.
SELECT n AS id,
       date_trunc('second', current_date - interval '59 days' * (1 - n::float8 / {rows})) AS occurred_at,
       CASE WHEN n % 97 = 0 THEN 'helpful' WHEN n % 401 = 0 THEN 'unhelpful' ELSE 'view' END AS kind,
       'page-' || floor(500 * ((hashint8(n) & 65535) / 65536.0::float8) ^ 3) AS slug,
       hashint8extended(n * 59 / {rows} * {rows} + abs(hashint8(-n) % ({rows} / 177)), 1) AS visitor,
       CASE WHEN n % 3 > 0 THEN ''
            ELSE 'site-' || floor(200 * ((hashint8(n * 7) & 65535) / 65536.0::float8) ^ 3) || '.example'
       END AS referrer
FROM generate_series(1::bigint, {rows}) n
