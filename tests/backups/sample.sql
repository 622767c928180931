-- Made-up data that uses what is hard to restore. It is run as the agent.
CREATE SCHEMA crm;
CREATE TYPE crm.tier AS ENUM ('basic', 'gold');
CREATE DOMAIN crm.amount AS numeric(12, 2) CHECK (VALUE >= 0);
CREATE TABLE crm.customers (
    id       int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    obsolete int,
    company  text NOT NULL CONSTRAINT named CHECK (company <> ''),
    country  text,
    phone    text,
    tier     crm.tier NOT NULL DEFAULT 'basic',
    initial  text GENERATED ALWAYS AS (left(company, 1)) STORED
);
COMMENT ON CONSTRAINT named ON crm.customers IS 'Invoices need a name.';
-- The columns after it will have other numbers in a restored table.
ALTER TABLE crm.customers DROP COLUMN obsolete;
CREATE TABLE crm.orders (
    id       int,
    customer int REFERENCES crm.customers,
    placed   date,
    total    crm.amount CHECK (total < 10000),
    PRIMARY KEY (id, placed)
) PARTITION BY RANGE (placed);
CREATE TABLE crm.orders_2024 PARTITION OF crm.orders FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
CREATE TABLE crm.orders_later PARTITION OF crm.orders DEFAULT;
CREATE TABLE crm.leads (id serial PRIMARY KEY, email text, tier crm.tier);
CREATE TABLE crm."Odd ""name"" 100%" ("a b" text, at timestamptz, ratio float8, raw bytea, doc jsonb);

INSERT INTO crm.customers (company, country, phone, tier)
SELECT 'Company ' || n, (ARRAY['Spain', 'Perú'])[n % 2 + 1], '555-01' || (n + 10),
       (ARRAY['basic', 'gold'])[n % 2 + 1]::crm.tier
FROM generate_series(1, 20) n;
INSERT INTO crm.orders
SELECT n, n % 20 + 1, date '2024-12-01' + n, n * 1.25 FROM generate_series(1, 60) n;
INSERT INTO crm.leads (email, tier) VALUES ('a@example.com', 'gold'), ('b@example.com', NULL);
INSERT INTO crm."Odd ""name"" 100%" VALUES
    (E'tab\t, newline\n and \\.', '2024-03-31 02:30:00.123456+02', 0.1, '\x00ff', '{"ü": [1.10]}'),
    ('', NULL, 'NaN', NULL, 'null');

CREATE VIEW crm.gold AS SELECT company FROM crm.customers WHERE tier = 'gold';
CREATE MATERIALIZED VIEW crm.totals AS SELECT customer, sum(total) FROM crm.orders GROUP BY 1;
