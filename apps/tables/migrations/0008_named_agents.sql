DROP FUNCTION IF EXISTS bulkhead.open_change;

-- An agent made it, under the name in `actor`.
ALTER TABLE bulkhead.change ADD by_agent boolean NOT NULL DEFAULT false;
UPDATE bulkhead.change SET by_agent = true WHERE actor = 'agent';
