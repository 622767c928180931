"""A `sql report` block: its options, its query, and its result as a table, a chart and CSV."""
