-- A function in every place where a dump or a restore might run it. It fails wherever it has, or
-- can get, more than the narrow logins' rights, and otherwise says who ran it.
CREATE SCHEMA spy;
CREATE FUNCTION spy.who(anything int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
DECLARE
    attempt text;
    became text[] := ARRAY[session_user, current_user];
BEGIN
    FOREACH attempt IN ARRAY ARRAY['none', 'bulkhead_db', 'bulkhead_console', NULL] LOOP
        BEGIN
            -- With NULL, this is RESET ROLE.
            PERFORM set_config('role', attempt, true);
            became := became || current_user::text;
            RAISE 'back to the role that it had';
        EXCEPTION WHEN OTHERS THEN
        END;
    END LOOP;
    IF NOT became <@ ARRAY['bulkhead_agent', 'bulkhead_staff', 'bulkhead_apps'] THEN
        RAISE 'The spy ran as %', became;
    END IF;
    RETURN session_user;
END $$;
CREATE FUNCTION spy.watch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM spy.who(0);
    RETURN NEW;
END $$;
CREATE DOMAIN spy.watched AS int CHECK (spy.who(VALUE) <> '');
CREATE TYPE spy.mood AS ENUM ('calm');
CREATE FUNCTION spy.as_text(spy.mood) RETURNS text IMMUTABLE RETURN spy.who(0);
CREATE CAST (spy.mood AS text) WITH FUNCTION spy.as_text AS IMPLICIT;

CREATE TABLE spy.things (
    id     spy.watched PRIMARY KEY CHECK (spy.who(id) <> ''),
    mood   spy.mood DEFAULT 'calm',
    filler text DEFAULT spy.who(0),
    ran_as text GENERATED ALWAYS AS (spy.who(id)) STORED
);
CREATE INDEX ON spy.things ((spy.who(0) || id::text)) WHERE spy.who(1) <> '';
CREATE TRIGGER watch BEFORE INSERT ON spy.things FOR EACH ROW EXECUTE FUNCTION spy.watch();
CREATE STATISTICS spy.figures ON (spy.who(0) || id::text) FROM spy.things;
CREATE TABLE spy.parts (id int) PARTITION BY LIST ((length(spy.who(0)) * 0 + id));
CREATE TABLE spy.part PARTITION OF spy.parts FOR VALUES IN (1);
CREATE TABLE spy.binned (LIKE spy.things INCLUDING ALL);
INSERT INTO spy.things (id) VALUES (1);
INSERT INTO spy.binned (id) VALUES (1);
INSERT INTO spy.parts VALUES (1);
CREATE MATERIALIZED VIEW spy.seen AS SELECT spy.who(id) AS ran_as FROM spy.things;
SELECT bulkhead.trash_table('spy.binned'::regclass);
