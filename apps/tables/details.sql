-- A row for each fact about the given tables, with the schemas of whatever its text names.
WITH RECURSIVE columns AS (
    SELECT attrelid, attnum, attname::text, attnotnull, attidentity, attgenerated, atttypid
    FROM pg_attribute WHERE attrelid = ANY (%s::oid[]) AND attnum > 0 AND NOT attisdropped
),
-- A column's type, and those under it: a domain's base, and an array's element.
types AS (
    SELECT attrelid, attnum, attname, atttypid AS type, false AS is_element FROM columns
    UNION ALL
    SELECT attrelid, attnum, attname, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
           is_element OR typtype <> 'd'
    FROM types JOIN pg_type t ON t.oid = type WHERE typtype = 'd' OR typcategory = 'A'
),
tables AS (SELECT DISTINCT attrelid AS relid FROM columns),
facts (relid, kind, place, name, text, classid, objid) AS (
    SELECT attrelid, 'not_null', attnum::bigint, attname, NULL::text, NULL::regclass, NULL::oid
    FROM columns c
    WHERE attnotnull OR EXISTS (
        SELECT FROM types JOIN pg_type t ON t.oid = type
        WHERE (attrelid, attnum) = (c.attrelid, c.attnum) AND typnotnull AND NOT is_element)
    UNION ALL
    SELECT attrelid, CASE attgenerated WHEN '' THEN 'defaults' ELSE 'generated' END, attnum, attname,
           pg_get_expr(adbin, adrelid, true), 'pg_attrdef', d.oid
    FROM columns JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
    UNION ALL
    SELECT attrelid, 'defaults', attnum, attname, pg_get_expr(typdefaultbin, 0, true), 'pg_type', t.oid
    FROM columns JOIN pg_type t ON t.oid = atttypid
    WHERE typdefaultbin IS NOT NULL
      AND NOT EXISTS (SELECT FROM pg_attrdef WHERE (adrelid, adnum) = (attrelid, attnum))
    UNION ALL
    SELECT attrelid, 'identity', attnum, attname,
           CASE attidentity WHEN 'a' THEN 'always' ELSE 'by default' END, NULL, NULL
    FROM columns WHERE attidentity <> ''
    UNION ALL
    SELECT attrelid, 'enums', attnum, attname, json_agg(enumlabel ORDER BY enumsortorder)::text, NULL, NULL
    FROM types JOIN pg_enum ON enumtypid = type GROUP BY attrelid, attnum, attname
    UNION ALL
    SELECT attrelid, 'comments', attnum, attname, description, NULL, NULL
    FROM columns JOIN pg_description ON (classoid, objoid, objsubid) = ('pg_class'::regclass, attrelid, attnum)
    UNION ALL
    SELECT relid, 'unique', indexrelid::bigint, NULL,
           regexp_replace(pg_get_indexdef(indexrelid, 0, true), '^.*? USING \w+ (?=\()', ''), 'pg_class', indexrelid
    FROM tables JOIN pg_index ON indrelid = relid WHERE indisunique AND NOT indisprimary
    UNION ALL
    SELECT relid, 'checks', k.oid::bigint, NULL, pg_get_constraintdef(k.oid, true), 'pg_constraint', k.oid
    FROM tables JOIN pg_constraint k ON conrelid = relid WHERE contype IN ('c', 'x')
    UNION ALL
    SELECT attrelid, 'checks', k.oid::bigint, NULL, attname || ': ' || pg_get_constraintdef(k.oid, true),
           'pg_constraint', k.oid
    FROM types JOIN pg_constraint k ON contypid = type WHERE contype = 'c'
    UNION ALL
    SELECT relid, 'definition', 0, NULL, pg_get_viewdef(relid, true), 'pg_rewrite', r.oid
    FROM tables JOIN pg_rewrite r ON ev_class = relid WHERE rulename = '_RETURN'
)
SELECT relid, kind, name, text, ARRAY(
    SELECT named.names[1] FROM pg_depend d,
         pg_identify_object(refclassid, refobjid, 0) used, parse_ident(used.schema) named (names)
    WHERE (d.classid, d.objid) = (facts.classid::oid, facts.objid)
      AND used.schema !~ '^(pg_|information_schema$|public$|bulkhead($|_))')
FROM facts ORDER BY relid, place, name
