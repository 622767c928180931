"""Small Django apps that the agent writes. Each approved one runs in a process of its own."""
