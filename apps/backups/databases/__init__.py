"""The four databases, out of one cluster and into another.

What the agent wrote runs as whoever fills its tables. So the app schemas and the trash have a dump
of their own, which a login that can only read takes and the apps' narrow login restores.
"""
