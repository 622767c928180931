"""Dashboards: pages with `access: staff`. They live in the Console, and never reach site_db."""
