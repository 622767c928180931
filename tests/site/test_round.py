"""From a draft to a moderated comment and a counted view, on the whole stack, in a browser."""

import pytest
from playwright.sync_api import expect

from apps.core.surfaces import Database
from tests.fixtures.browser import PATIENCE_MS
from tests.installation import eventually

PAGE = """\
---
title: Tea by country
slug: round
comments: true
---
Who drinks the most.

```sql report chart=bar x=country y=cups
select * from (values ('Ireland', 12345), ('Japan', 6789)) as tea (country, cups)
```
"""
COMMENT = "Is that <b>per day</b>? <script>document.title = 'mine'</script>"


@pytest.fixture
def phone(browser, stack):
    """A visitor's tab. What they leave behind is taken off the shared stack."""
    with browser.new_context(viewport={"width": 375, "height": 667}, is_mobile=True) as context:
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()
    stack.attempt("page", "unpublish", "round")
    with stack.superuser(Database.BRIDGE) as bridge:
        bridge.execute("DELETE FROM bridge_entry WHERE slug = 'round'")
        bridge.execute("DELETE FROM bridge_signal WHERE slug = 'round'")


def click(tab, button):
    with tab.expect_navigation():
        tab.get_by_role("button", name=button, exact=True).click()


def test_the_whole_round(stack, owner_page, phone):
    staff, address = owner_page, f"{stack.site_url}/round/"

    staff.goto(f"{stack.console_url}/pages/new/")
    staff.get_by_label("Markdown").fill(PAGE)
    click(staff, "Submit for review")
    expect(staff.frame_locator("[title=Preview]").locator("article")).to_contain_text("12,345")
    assert phone.goto(address).status == 404
    click(staff, "Approve")
    expect(staff.get_by_text(address)).to_be_visible()

    complaints = []
    phone.on("console", lambda message: complaints.append(message.text))
    phone.goto(stack.site_url)
    with phone.expect_response("**/-/view"):
        phone.get_by_role("link", name="Tea by country").click()
    expect(phone.locator("article")).to_contain_text("12,345")
    click(phone, "Yes")
    expect(phone.get_by_text("Thank you for telling us.")).to_be_visible()
    phone.get_by_role("textbox", name="Comment").fill(COMMENT)
    phone.get_by_label("Name").fill("Zoë")
    click(phone, "Send comment")
    expect(phone.get_by_text("once it has been approved")).to_be_visible()
    expect(phone.get_by_text(COMMENT)).to_have_count(0)

    staff.goto(f"{stack.console_url}/comments/?search=round")
    expect(staff.get_by_text(COMMENT)).to_be_visible()
    staff.get_by_label("Tick all on this page").check()
    click(staff, "Approve")

    with phone.expect_response("**/-/view"):
        phone.goto(address)
    expect(phone.get_by_text(COMMENT)).to_be_visible()
    assert phone.title().startswith("Tea by country")
    assert phone.evaluate("document.documentElement.scrollWidth") == 375
    assert phone.context.cookies() == []
    assert complaints == []

    def counted():
        staff.goto(f"{stack.console_url}/traffic/")
        row = staff.get_by_role("row", name="Tea by country")
        views, visitors, helpful, unhelpful = "2", "1", "1", "0"
        return row.locator("td").all_inner_texts() == [views, "new", visitors, helpful, unhelpful]

    eventually(counted)
