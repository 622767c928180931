-- The commands that fill columns and fire no row's trigger.

-- Fires after bulkhead_after_command, which has registered any new columns.
CREATE OR REPLACE FUNCTION bulkhead.screen_command() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    callers text;
BEGIN
    GET DIAGNOSTICS callers = PG_CONTEXT;
    PERFORM bulkhead.queue_statement(
        relid, CASE WHEN TG_TAG ~ 'VIEW' THEN 'refresh' WHEN TG_TAG = 'CREATE TABLE' THEN 'create' ELSE 'query' END,
        bulkhead.caller_of(callers, pg_trigger_depth()))
    FROM bulkhead.relation
    WHERE relid = root_relid
      AND relid IN (SELECT objid FROM pg_event_trigger_ddl_commands()
                    WHERE classid = 'pg_class'::regclass AND command_tag = TG_TAG);
END $$;

-- ALTER … TYPE … USING can fill a column from any other.
CREATE OR REPLACE FUNCTION bulkhead.screen_rewrite() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    values_are_rewritten CONSTANT integer := 4;
    callers text;
BEGIN
    GET DIAGNOSTICS callers = PG_CONTEXT;
    PERFORM bulkhead.queue_statement(relid, 'rewrite', bulkhead.caller_of(callers, pg_trigger_depth()))
    FROM bulkhead.relation
    WHERE relid = pg_event_trigger_table_rewrite_oid() AND filled
      AND pg_event_trigger_table_rewrite_reason() & values_are_rewritten <> 0;
END $$;

-- These triggers are missing after an upgrade or a restore, so nothing has watched the tables.
SELECT bulkhead.queue_columns(id, 'found') FROM bulkhead.relation
WHERE relid = root_relid
  AND NOT EXISTS (SELECT FROM pg_event_trigger
                  WHERE evtname = 'bulkhead_screen_command' AND evtenabled IN ('O', 'A'));

DROP EVENT TRIGGER IF EXISTS bulkhead_screen_command;
CREATE EVENT TRIGGER bulkhead_screen_command ON ddl_command_end
WHEN TAG IN ('CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'CREATE MATERIALIZED VIEW',
             'REFRESH MATERIALIZED VIEW')
EXECUTE FUNCTION bulkhead.screen_command();

DROP EVENT TRIGGER IF EXISTS bulkhead_screen_rewrite;
CREATE EVENT TRIGGER bulkhead_screen_rewrite ON table_rewrite
EXECUTE FUNCTION bulkhead.screen_rewrite();
