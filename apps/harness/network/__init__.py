"""Every request that the harness makes. Each one is the result of a command that asks for it."""
