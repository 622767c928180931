"""The `bulkhead pi` commands. They parse, call and show."""
