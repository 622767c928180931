"""The OAuth server through which an MCP client becomes a named agent."""
