"""Django's PostgreSQL backend, with clear errors for a lock timeout and for a full login."""
