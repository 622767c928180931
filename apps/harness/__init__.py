"""The harness of the pi coding agent. It needs no server, no root and no Django."""
