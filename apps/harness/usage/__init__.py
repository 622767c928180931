"""Tokens and cost, from pi's session logs."""
