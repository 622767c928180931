"""The master key: what it does, and where it is kept."""
