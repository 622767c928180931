"""Saved views: the filters, order and layout of a grid or a board, under a name."""
