"""There are two installations, both with the real roles and grants.

`db` gives a test the Console's code in this process, on a PostgreSQL that is emptied afterwards;
`cli` runs commands against that same one. `stack` is a second installation with every service
running, which tests share and reach only from outside.
"""

pytest_plugins = [
    "tests.fixtures.browser",
    "tests.fixtures.console",
    "tests.fixtures.database",
    "tests.fixtures.stack",
    "tests.fixtures.system",
    "tests.fixtures.tables",
]
