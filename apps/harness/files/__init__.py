"""Reading pi's files, and the one cycle by which they are changed."""
