"""Packs of skills, prompts and context. The stored formats call a pack a domain."""
