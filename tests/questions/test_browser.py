"""From a question to a dashboard in Chromium, with and without SQL."""

import pytest
from playwright.sync_api import expect

from apps.core.actors import OPERATOR, StaffRole
from apps.demo.actions import install_demo
from apps.store.notifications import notify
from tests.fixtures.browser import accessibility_faults
from tests.grid.test_browser import PHONE, keys


@pytest.mark.usefixtures("crm")
def test_a_sum_is_made_by_clicking_and_added_to_a_dashboard_with_a_filter(tab):
    page = tab("member", "/tables/crm.deals/")
    page.get_by_role("link", name="Sum up").click()
    for label, option in [
        ("Show the", "sum"),
        ("Of", "amount"),
        ("By", "stage"),
        ("Over time, by", "due"),
    ]:
        page.get_by_label(label, exact=True).select_option(option)
    page.get_by_role("button", name="Show", exact=True).click()
    expect(page.get_by_role("img", name="Sum of amount by stage per month")).to_be_visible()
    page.get_by_text("Show the SQL").click()
    expect(page.locator("pre")).to_contain_text("date_trunc('month', t.due)")
    assert accessibility_faults(page) == []

    page.get_by_role("button", name="Add to dashboard").click()
    page.get_by_label("Title of the new dashboard").fill("Money")
    page.get_by_role("button", name="Add", exact=True).click()
    page.get_by_role("link", name="Add a filter").click()
    page.get_by_label("Filter by").select_option("crm.deals.firm_id")
    page.get_by_role("button", name="Add", exact=True).click()
    page.get_by_label("Firm").select_option(label="Zebra")
    page.get_by_role("button", name="Apply").click()
    page.get_by_text("Show the figures").click()
    expect(page.get_by_role("cell")).to_have_text(["2026-02-01", "Won", "-€20.00"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert download.value.path().read_text().splitlines()[1:] == ["2026-02-01,Won,-20"]


@pytest.mark.usefixtures("crm")
def test_the_editor_completes_names_and_asks_for_parameters(tab):
    page = tab("viewer", "/sql/")
    editor = page.get_by_role("textbox", name="SQL")
    editor.click()
    keys(page, "select title, amount from crm.de")
    page.get_by_role("option", name="deals").click()
    keys(page, " where sta")
    page.get_by_role("option", name="stage").click()
    keys(page, " = :stage", "[Escape]", "[Control+Enter]")
    page.get_by_label("stage", exact=True).fill("Won")
    page.get_by_text("Chart", exact=True).first.click()
    page.get_by_label("Chart").select_option("bar")
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_role("img", name="from -20.0 (Door) to 1,200.5 (Roof)")).to_be_visible()
    assert accessibility_faults(page) == []


def test_the_demo_is_found_by_search_and_fits_a_phone_in_the_dark(tab, console):
    install_demo(by=OPERATOR)
    viewer = console("viewer")
    notify("Hello", rank=StaffRole.VIEWER)
    page = tab(viewer, "/")
    expect(page.get_by_role("link", name="Notices (1)")).to_have_attribute("href", "/notices/")
    assert accessibility_faults(page) == []
    keys(page, "[Control+k]", "pipel view")
    page.get_by_role("search").get_by_role("link", name="Pipeline").click()
    expect(page.get_by_role("region", name="Won")).to_contain_text("€")

    phone = tab(viewer, "/", color_scheme="dark", **PHONE)
    phone.get_by_role("link", name="Sales at a glance").tap()
    expect(phone.locator(".dashboard").get_by_role("img")).to_have_count(4)
    assert phone.evaluate("document.documentElement.scrollWidth") == 375
    assert accessibility_faults(phone) == []
