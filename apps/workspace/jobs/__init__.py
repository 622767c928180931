"""Scripts in `jobs/` that run as the agent on a schedule, once an admin has approved them."""
