"""Changing the engine. The old one stays in force until the new one holds every row."""
