DROP FUNCTION IF EXISTS bulkhead.set_reveal;

-- The one agent that is shown the column.
ALTER TABLE bulkhead.reveal
    ADD agent text NOT NULL DEFAULT 'agent',
    DROP CONSTRAINT reveal_pkey,
    ADD PRIMARY KEY (attribute_id, agent, conversation);

-- Its agent's token shows it confidential columns, so what it writes may quote any of them.
ALTER TABLE bulkhead.change ADD may_quote boolean NOT NULL DEFAULT false;
