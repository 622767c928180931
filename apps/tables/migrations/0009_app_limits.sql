-- The only apps that it may change. NULL is all.
ALTER TABLE bulkhead.change ADD apps text[];

-- The set of apps that each limited login stands for at present. In a restored cluster the logins
-- do not exist, and are made again as they are needed.
CREATE TABLE bulkhead.limited_login (
    login   text PRIMARY KEY,
    apps    text[] NOT NULL,
    made_at timestamptz NOT NULL DEFAULT now()
);
