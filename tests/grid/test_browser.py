"""The grid in Chromium: by keyboard, beside a colleague, on a phone, and under axe-core."""

import re
from datetime import date
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from tests.fixtures.browser import accessibility_faults
from tests.installation import eventually

pytestmark = pytest.mark.usefixtures("crm")
DEALS = "/tables/crm.deals/"
PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}


def cell(page, text):
    return page.locator(".tabulator-tableholder").get_by_role("gridcell", name=text, exact=True)


def column(page, number):
    return page.locator(f".tabulator-tableholder [tabulator-field=c{number}]")


def keys(page, *pressed):
    """A text in brackets is a key, and any other is typed."""
    for each in pressed:
        (page.keyboard.press if each.startswith("[") else page.keyboard.type)(each.strip("[]"))


def paste(page, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.keyboard.press("Control+v")


def status(page):
    return page.locator("#grid-status")


def test_every_kind_is_edited_and_a_row_added_by_keyboard_alone(tab, run):
    page = tab("member", DEALS)
    page.get_by_role("link", name="Add a row").focus()
    keys(page, "[Tab]", "[ArrowRight]", "Attic <b>", "[Tab]", "zeb")
    expect(page.get_by_role("option", name="Zebra")).to_be_visible()
    assert accessibility_faults(page) == []
    keys(page, "[Tab]")
    expect(cell(page, "Zebra")).to_have_count(2)
    keys(page, "of", "[Tab]")
    expect(cell(page, "Offer")).to_have_count(2)
    keys(page, "2,500", "[Tab]", "31 Dec 2026", "[Tab]", "[Space]")
    edited = ("Attic <b>", 9, "Offer", 2500, date(2026, 12, 31), False)
    expect(page.locator(".pending")).to_have_count(0)
    assert run("TABLE crm.deals ORDER BY id")[0][1:] == edited
    expect(cell(page, "€2,500.00")).to_be_visible()

    keys(
        page,
        "[Control+End]",
        "[Home]",
        "[ArrowRight]",
        "Shed",
        "[Tab]",
        "[Tab]",
        "[Tab]",
        "5",
        "[Enter]",
        "Gate",
        "[Enter]",
    )
    expect(page.locator("#grid-count")).to_have_text("6 rows")
    assert run("SELECT title, stage, amount FROM crm.deals WHERE id > 4 ORDER BY id") == [
        ("Shed", "Lead", 5),
        ("Gate", "Lead", None),
    ]
    keys(page, "[Escape]", "[Tab]")
    expect(page.get_by_role("grid")).not_to_be_focused()


def test_a_paste_is_one_change_that_waits_for_its_bad_cell(tab, run, rows):
    before, page = rows("crm.deals"), tab("member", DEALS)
    cell(page, "Door").click()
    paste(page, 'Gate\tacme\tLead\t5\r\n"Two\nlines"\tZebra\tWon\tlots\r\n"6" pipe\t\t\t€7.25\r\n')
    expect(page.get_by_role("alert")).to_contain_text("Not saved. “lots” is not a number")
    expect(cell(page, "lots")).to_have_attribute("aria-invalid", "true")
    assert (rows("crm.deals"), accessibility_faults(page)) == (before, [])

    cell(page, "lots").click()
    keys(page, "6", "[Enter]")
    expect(status(page)).to_contain_text("Edited 2 rows and added 1 row")
    pasted = [("Gate", 7, 5), ("Two\nlines", 9, 6), ('"6" pipe', None, Decimal("7.25"))]
    assert run("SELECT title, firm_id, amount FROM crm.deals WHERE id > 2 ORDER BY id") == pasted
    keys(page, "[Control+z]")
    expect(cell(page, "Wall")).to_be_visible()
    assert rows("crm.deals") == before
    keys(page, "[Control+y]")
    expect(cell(page, "Gate")).to_be_visible()

    cell(page, "García Tiles").click()
    keys(page, "[Shift+ArrowRight]", "[Shift+ArrowDown]", "[Control+d]")
    eventually(lambda: run("SELECT FROM crm.deals WHERE (firm_id, stage) = (85, 'Won') OFFSET 1"))
    keys(page, "[Control+c]")
    assert page.evaluate("navigator.clipboard.readText()") == "García Tiles\tWon\nGarcía Tiles\tWon"
    page.get_by_role("button", name="Delete 2 rows").click()
    page.get_by_role("button", name="Yes, go ahead").click()
    expect(page.locator("#grid-count")).to_have_text("3 rows")


def test_a_colleagues_edit_shows_up_and_is_never_overwritten_unseen(tab, run):
    ana, bo = tab("member", DEALS), tab("admin", DEALS)
    cell(ana, "Roof").click()
    keys(ana, "Mine")
    cell(bo, "Roof").click()
    keys(bo, "Theirs", "[Enter]")
    run("INSERT INTO crm.deals (title) VALUES ('By psql')")
    run("ALTER TABLE crm.firms RENAME motto TO slogan")
    expect(cell(ana, "By psql")).to_be_visible()
    expect(cell(ana, "Theirs")).to_be_attached()
    expect(ana.get_by_role("textbox", name="Title")).to_have_value("Mine")

    keys(ana, "[Enter]")
    expect(ana.get_by_role("alert")).to_contain_text("Someone has just changed title to “Theirs”")
    assert run("SELECT title FROM crm.deals WHERE id = 1") == [("Theirs",)]
    ana.get_by_role("button", name="Replace with mine").click()
    expect(cell(bo, "Mine")).to_be_visible()
    keys(bo, "[Control+z]")
    expect(status(bo)).to_contain_text(re.compile("changed since|Undo change"))
    assert run("SELECT title FROM crm.deals WHERE id = 1") == [("Mine",)]


def test_a_row_with_no_key_stays_in_place_and_long_tables_scroll(tab, run):
    run("CREATE TABLE crm.list (word text, size int)")
    run("INSERT INTO crm.list SELECT 'w' || n, n FROM generate_series(1, 700) n")
    page = tab("member", "/tables/crm.list/")
    cell(page, "w2").click()
    keys(page, "two", "[Enter]", "[ArrowUp]", "second", "[Enter]")
    expect(page.locator(".pending")).to_have_count(0)
    page.reload()
    expect(column(page, 0).nth(1)).to_have_text("second")
    cell(page, "w3").click()
    keys(page, "three", "[Enter]", "[Control+z]")
    expect(status(page)).to_contain_text("Undone")
    expect(column(page, 0).nth(2)).to_have_text("w3")

    paste(page, "\n".join(f"p{n}" for n in range(4, 703)))
    expect(status(page)).to_contain_text("Edited 697 rows and added 2 rows")
    assert run("SELECT count(*) FROM crm.list WHERE word = 'p' || size") == [(697,)]
    keys(page, "[Control+ArrowDown]")
    expect(cell(page, "p702")).to_be_in_viewport()


def test_a_view_is_arranged_saved_and_shared_and_a_card_is_dragged(tab, run):
    page = tab("member", DEALS)
    page.get_by_label("Search the rows").fill("garcia")
    expect(page.locator("#grid-count")).to_have_text("1 row")
    page.get_by_label("Search the rows").fill("")
    page.get_by_role("button", name="Filter").click()
    for number, stage in enumerate(["Won", "Offer"], 1):
        page.get_by_role("button", name="Add a filter").click()
        line = page.get_by_role("group", name=f"Filter {number}")
        line.get_by_label("Column").select_option("stage")
        line.get_by_label("Value").select_option(stage)
    line.get_by_label("And or or").select_option("or")
    expect(page.locator("#grid-count")).to_have_text("3 rows")
    assert accessibility_faults(page) == []
    for heading, item in [
        ("Amount", "Sort ascending"),
        ("Due", "Hide"),
        ("Stage", "Group by this"),
        ("Title", "Freeze up to here"),
    ]:
        page.keyboard.press("Escape")
        page.get_by_role("columnheader").get_by_role("button", name=heading).click()
        page.get_by_role("button", name=item).click()
    expect(page.get_by_role("row", name="Won · 2 rows")).to_contain_text("€1,180.50")
    edge = page.get_by_role("columnheader", name="Firm").bounding_box()
    page.mouse.move(edge["x"] + edge["width"] - 1, edge["y"] + 10)
    page.mouse.down()
    page.mouse.move(edge["x"] + edge["width"] + 99, edge["y"] + 10)
    page.mouse.up()
    page.get_by_role("button", name="Save as a view").click()
    page.get_by_label("Name", exact=True).fill("Open work")
    page.get_by_label("Share it with all staff").check()
    page.get_by_role("button", name="Save", exact=True).click()
    page.wait_for_url("**/views/*/")

    viewer = tab("viewer", page.url)
    expect(viewer.get_by_role("columnheader")).to_have_text(
        ["Row", "Id", "Title", "Firm", "Stage", "Amount", "Signed"]
    )
    expect(column(viewer, 1)).to_have_text(["", "Wall", "", "Door", "Roof"])
    assert viewer.get_by_role("columnheader", name="Firm").bounding_box()["width"] == 300
    expect(viewer.get_by_text("Changes not saved")).to_be_hidden()

    page.get_by_role("button", name="Group").click()
    page.get_by_label("Or show a board by").select_option("stage")
    page.keyboard.press("Escape")
    expect(page.get_by_text("Changes not saved")).to_be_visible()
    page.locator(".card", has_text="Wall").drag_to(page.get_by_role("region", name="Won"))
    expect(page.get_by_role("region", name="Won")).to_contain_text("3 rows")
    page.get_by_label("Move Roof to").focus()
    page.get_by_label("Move Roof to").select_option(label="Offer")
    expect(viewer.get_by_role("row", name="Offer · 1 row")).to_contain_text("€1,200.50")
    assert accessibility_faults(page) == []


def test_a_row_opens_beside_the_grid_with_its_related_rows_and_history(tab, run):
    page = tab("member", "/tables/crm.firms/")
    cell(page, "García Tiles").click()
    keys(page, "[Space]")
    panel = page.get_by_role("complementary")
    expect(panel.get_by_role("link", name="Roof")).to_be_visible()
    panel.get_by_label("Motto").fill("Tiles for all")
    panel.get_by_role("button", name="Save").click()
    expect(cell(page, "Tiles for all")).to_be_visible()
    expect(panel.locator(".versions li").first).to_contain_text("Updated by the-member")
    assert accessibility_faults(page) == []
    panel.get_by_role("link", name="Roof").click()
    page.get_by_role("combobox", name="Firm").fill("acm")
    page.get_by_role("option", name="acme").click()
    page.get_by_role("button", name="Save").click()
    expect(cell(page, "acme")).to_have_count(2)


def test_a_table_is_made_and_used_on_a_phone_in_the_dark(tab, run):
    page = tab("member", "/tables/new/", color_scheme="dark", **PHONE)
    page.get_by_label("Name", exact=True).fill("Visits")
    page.get_by_label("Cells to begin with").fill("Place\tCost\nLund\t12\nOslo\tn/k")
    page.get_by_role("button", name="Make the table").tap()
    page.get_by_role("columnheader").get_by_role("button", name="Cost").tap()
    page.get_by_role("link", name="Change the column").tap()
    expect(page.get_by_label("Currency")).to_be_hidden()
    page.get_by_label("It holds").select_option("money")
    page.get_by_label("Currency").fill("sek")
    assert accessibility_faults(page) == []
    page.get_by_role("button", name="Save").tap()
    expect(page.get_by_text("“n/k” is not a number")).to_be_visible()
    page.get_by_role("button", name="Yes, go ahead").tap()
    cell(page, "Oslo").tap()
    cell(page, "Oslo").tap()
    keys(page, " S", "[Enter]")
    expect(status(page)).to_contain_text("Edited 1 row")
    assert run("SELECT place, cost FROM crm.visits ORDER BY id") == [("Lund", 12), ("Oslo S", None)]
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert accessibility_faults(page) == []
