"""All that is particular to ClickHouse. Its SQL is valid on 18.16 and on current releases."""
