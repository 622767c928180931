-- Masks: what a reader gets in place of a column that they may not see.

-- This session's SQL can read public and internal columns, and what its masks show.
CREATE OR REPLACE FUNCTION bulkhead.is_masked() RETURNS boolean
LANGUAGE sql AS $$
    SELECT session_user IN ('bulkhead_masked_agent', 'bulkhead_masked_staff', 'bulkhead_viewer')
$$;

-- Its masks show nothing more, so its own statements cannot copy a closed column. A trigger can.
CREATE OR REPLACE FUNCTION bulkhead.sees_only_open_columns() RETURNS boolean
LANGUAGE sql AS $$
    SELECT session_user = 'bulkhead_masked_agent'
$$;

CREATE OR REPLACE FUNCTION bulkhead.refuse_placeholders(written text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF (strpos(written, 'masked:') > 0 OR strpos(written, '6d61736b-6564') > 0)
       AND written ~ 'masked:[0-9a-f]{16}|6d61736b-6564-0000-' THEN
        RAISE USING ERRCODE = 'BH002',
            MESSAGE = 'This would store the placeholder of a masked value, and lose the value itself.',
            HINT = 'Leave the masked columns out.';
    END IF;
END $$;
