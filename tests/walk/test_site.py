"""Every URL of the site, searched for values that were planted in an internal table."""

import re
import subprocess
from urllib.parse import urljoin

import httpx

from apps.stack import programs
from tests.walk.addresses import addresses

MARKERS = re.compile(r"(?i)zq-?(internal|confidential|deleted|query|draft)")
PAGE = """---
title: Planted
slug: planted
comments: true
---
```sql report chart=bar
select town, count(*) as people from planted.people where note <> 'zq-query' group by 1
```
"""


def test_nothing_planted_reaches_the_site_or_its_databases(stack, tmp_path):
    people, page = tmp_path / "people.csv", tmp_path / "planted.md"
    people.write_text(
        "town,note,email\nLund,zq-internal,zqconfidential@example.com\nOslo,zq-deleted,\n"
    )
    stack.run("table", "import", people, "--table", "planted.people")
    stack.run("sql", "--write", "delete from planted.people where town = 'Oslo'")
    page.write_text(PAGE)
    stack.run("page", "publish", page)
    page.write_text(PAGE + "zq-draft")
    stack.run("reject", stack.run("page", "submit", page)["request"])

    samples = ["planted", "planted.people", "planted/people"]
    waiting = [path for _, path in addresses("config.urls.site", samples)]
    waiting += ["/tables/planted.people/", "/admin/", "/static/", "/downloads/", "/.git/config"]
    served = {}
    with httpx.Client(base_url=stack.site_url) as visitor:
        while waiting:
            if (path := waiting.pop()) not in served:
                served[path] = response = visitor.get(path)
                links = re.findall(r'(?:href|src)="(?!\w+:|#)([^"]*)"', response.text)
                waiting += [urljoin(path, link) for link in links]
    dump = [programs.postgres_folder(stack.home) / "pg_dump", "-h", stack.home.socket_dir]
    stored = {
        name: subprocess.check_output([*dump, "-U", "bulkhead_db", name], text=True)
        for name in ("site_db", "console_site_db")
    }
    stack.run("page", "unpublish", "planted")

    texts = stored | {path: f"{each.headers} {each.text}" for path, each in served.items()}
    assert [where for where, text in texts.items() if MARKERS.search(text)] == []
    assert [path for path, each in served.items() if each.is_server_error] == []
    with_result = [where for where, text in texts.items() if "Lund" in text]
    assert {"site_db", "/planted/"} < set(with_result), "the page and its CSV were not reached"
