from hashlib import sha256

from playwright.sync_api import expect

from tests.fixtures.browser import open_screen

PAGE = """\
---
title: Traced
slug: traced
---
```sql report
select count(*) as parts from traced.parts
```
"""


def test_published_page_is_traced_to_the_file_that_was_imported(stack, owner_page, tmp_path):
    (file := tmp_path / "Teile März.csv").write_text("id,name\n1,bolt\n2,nut\n")
    (manuscript := tmp_path / "page.md").write_text(PAGE)
    stack.run("table", "import", file, "--table", "traced.parts")
    stack.run("page", "publish", manuscript)
    open_screen(owner_page, "Lineage")
    owner_page.get_by_role("link", name="/traced/").click()
    steps = owner_page.locator(".store-chain > li")
    expect(steps).to_contain_text(["Teile März.csv", "traced.parts", "/traced/"])
    expect(steps.first).to_contain_text(sha256(file.read_bytes()).hexdigest())
