"""What the gate adds to a page, beside PostgreSQL handing over the same confidential values."""

import tempfile
import time
from pathlib import Path
from statistics import median

from tests.installation import running

ROWS = 1_000_000
ROUNDS = 3
FILL = f"""
    CREATE SCHEMA crm;
    CREATE TABLE crm.people (country text, email text, phone text);
    INSERT INTO crm.people
    SELECT 'Land ' || n % 20, left(md5(n::text), 12) || '@example.org', '+34 6' || 10000000 + n
    FROM generate_series(1, {ROWS}) AS n
"""
PAGE = """# People

Order 987654321 was the last.

```sql report chart=bar
select country, count(*) as people from crm.people group by 1
```
"""


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def fetch(stack):
    with stack.superuser("console_db") as connection:
        for column in ("email", "phone"):
            connection.execute(f"SELECT {column} FROM crm.people").fetchall()


def submit(stack, file, label):
    for column in ("email", "phone"):
        stack.run("table", "label", f"crm.people.{column}", label)
    return seconds(stack.run, "page", "submit", file)


def main():
    with running() as stack, tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "people.md")).write_text(PAGE)
        assert stack.psql("bulkhead_agent", "console_db", FILL).returncode == 0
        rounds = [
            (
                submit(stack, file, "internal"),
                submit(stack, file, "confidential"),
                seconds(fetch, stack),
            )
            for _ in range(ROUNDS)
        ]
    plain, searched, fetched = map(median, zip(*rounds, strict=True))
    print("| The gate | Measured | Baseline | Ratio |\n|---|---|---|---|")
    times = f"{searched - plain:.2f} s | {fetched:.2f} s | {(searched - plain) / fetched:.2f}"
    print(f"| Searching {2 * ROWS:,} confidential values, against fetching them | {times} |")


if __name__ == "__main__":
    main()
