"""The database backend of an alias that this surface has no connection to."""
