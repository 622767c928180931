"""Inspecting an npm package without running it."""
