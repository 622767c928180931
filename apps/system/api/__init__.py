"""What the system service and its clients agree on. Nothing here needs Django."""
