"""The append-only, hash-chained record of calls, refusals and changes."""
