SELECT id, to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'), event, who, surface,
    connector, method, path, status, duration_ms, request_bytes, reply_bytes, detail, call_id,
    previous, hash
FROM public.system_entry
ORDER BY id
