"""PostgreSQL's sessions as the operator sees them, and the watchdog that ends forgotten ones."""
