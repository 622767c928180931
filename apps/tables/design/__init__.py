"""Making tables and columns in plain words. Each action is real DDL, and one change."""
