-- About so many of the rows that each change wrote, each beside the row that it replaced.
WITH chunks AS NOT MATERIALIZED (
    SELECT * FROM bulkhead.chunk
    WHERE change_id = ANY (%(changes)s::bigint[]) AND relation_id = %(table)s AND operation <> 'DELETE'),
strides AS (
    SELECT change_id, ceil(sum(row_count) / %(rows)s::numeric)::bigint AS stride
    FROM chunks WHERE side = 'new' GROUP BY 1),
picked AS (
    SELECT change_id, statement, skipped + place AS place, side, attributes, line
    FROM chunks JOIN strides USING (change_id), unnest(lines) WITH ORDINALITY AS each (line, place)
    WHERE hashint8(statement * 1000003 + skipped + place) %% stride = 0)
SELECT change_id, min(attributes), min(line) FILTER (WHERE side = 'new'), min(line) FILTER (WHERE side = 'old')
FROM picked GROUP BY change_id, statement, place
HAVING bool_or(side = 'new')
