-- Every column that there is or has been, once. One in use speaks for its copies in the trash.
SELECT DISTINCT ON (identity)
       identity, names, label::text, reason, rise.id IS NOT NULL AS has_risen,
       (SELECT began_at FROM bulkhead.change WHERE id = created_in) AS table_made_at,
       -- Screening names the change that wrote a copy, as it closes a column and with each later one.
       -- A change that has expired was weighed against the live pages long ago.
       (SELECT CASE WHEN count(number) = count(*) THEN min(coalesce(began_at, now())) END
        FROM unnest(ARRAY[first_reason, reason]) said
        CROSS JOIN substring(said, ' by change (\d+)') number
        LEFT JOIN bulkhead.change ON id = number::bigint) AS copied_at
FROM (SELECT a.id, coalesce(origin, a.id) AS identity, names, label, reason, created_in,
             relation_id NOT IN (SELECT relation_id FROM bulkhead.trash) AS is_in_use
      FROM bulkhead.attribute a JOIN bulkhead.relation r ON r.id = relation_id
      WHERE relid = root_relid
      UNION ALL
      SELECT id, coalesce(origin, id), names, label, '', NULL, false FROM bulkhead.former_attribute) known
LEFT JOIN (SELECT DISTINCT ON (attribute_id) id, attribute_id, reason AS first_reason
           FROM bulkhead.rise ORDER BY attribute_id, id DESC) rise ON attribute_id = known.id
WHERE names <> '{}'
ORDER BY identity, is_in_use DESC, known.label DESC
