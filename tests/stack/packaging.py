"""Installing Bulkhead away from the checkout, and putting it to its main job there."""

import subprocess
import sys
from pathlib import Path

import httpx
from playwright.sync_api import expect

from tests.installation import ROOT

SALES = "Country,Amount\nChile,1200.50\nKenya,75.25\nChile,34.00\n"
REPORT = """\
---
title: Sales by country
slug: sales
---
```sql report chart=bar x=country y=total
select country, sum(amount) as total from shop.sales group by 1
```
"""


def uv(*arguments):
    program = Path(sys.executable).with_name("uv")
    subprocess.run([program, "--quiet", "--no-python-downloads", *arguments], cwd="/", check=True)


def install(requirement, folder, python):
    """Install into a new virtual environment, with the pinned libraries, and give the command."""
    uv("venv", "--python", python, folder)
    pins = ROOT / "requirements" / "base.txt"
    uv("pip", "install", "--python", folder, "--constraints", pins, requirement)
    return folder / "bin" / "bulkhead"


def import_in_the_console(page, folder):
    (folder / "sales.csv").write_text(SALES)
    page.get_by_role("link", name="Tables").first.click()
    page.get_by_role("link", name="Import a file").first.click()
    page.locator("[name=file]").set_input_files(folder / "sales.csv")
    expect(page.locator("[name=table]")).to_have_value("")
    page.locator("[name=table]").fill("shop.sales")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("Imported 3 rows")).to_be_visible()


def do_the_main_job(installation, folder):
    (folder / "sales.csv").write_text(SALES)
    (folder / "sales.md").write_text(REPORT)

    imported = installation.run("table", "import", folder / "sales.csv", "--table", "shop.sales")
    published = installation.run("page", "publish", folder / "sales.md")
    page = httpx.get(published["url"])

    assert imported["rows"] == 3
    assert page.headers["Server"] == "nginx"
    assert "1,234.50" in page.text
    for url in (
        f"{installation.site_url}/static/site/site.css",
        f"{installation.console_url}/static/console/console.css",
    ):
        assert httpx.get(url).status_code == 200
    assert "Log in" in httpx.get(installation.console_url, follow_redirects=True).text
