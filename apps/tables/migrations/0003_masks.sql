-- Placeholders are hashes under this key, so nobody can work one out from a guess.
CREATE TABLE bulkhead.mask_key (key bytea NOT NULL);
CREATE UNIQUE INDEX ON bulkhead.mask_key ((true));
INSERT INTO bulkhead.mask_key VALUES (uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));

-- A column that an admin has shown to the agent: in one conversation, or with '' in all.
CREATE TABLE bulkhead.reveal (
    attribute_id bigint NOT NULL,
    conversation text NOT NULL,
    actor        text NOT NULL,
    at           timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (attribute_id, conversation)
);
