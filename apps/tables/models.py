"""There are no models: app tables are reached with SQL, under the narrow roles.

Django sends `post_migrate`, which installs the guard, only to apps that have this module.
"""
