"""deploy/postgres/privileges/, and the catalog held against it."""
