"""Calling an upstream with a credential that the caller never sees."""
