"""The API's routes for tables."""
