"""What only a browser does: a double click, and the script of the page that gives text back."""

from playwright.sync_api import expect

from tests.installation import PASSWORD


def test_a_double_click_writes_once_and_an_ended_login_loses_no_text(stack, owner_page):
    page, slowly = owner_page, "INSERT INTO clicks.log SELECT 1 FROM pg_sleep(1)"
    stack.run("sql", "--write", "CREATE SCHEMA clicks; CREATE TABLE clicks.log (n int)")
    posts = []
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url))

    page.goto(f"{stack.console_url}/sql/")
    page.get_by_label("SQL", exact=True).fill(slowly)
    page.get_by_label("Allow changes").check()
    page.get_by_role("button", name="Run").evaluate(
        "button => { button.click(); setTimeout(() => button.click(), 300) }"
    )
    expect(page.get_by_text("INSERT 0 1")).to_be_visible()
    assert len(posts) == 2
    page.reload()
    expect(page.get_by_text("INSERT 0 1")).to_be_visible()

    typed = "\nSELECT 'rows: ' || count(*) -- <b>é</b>\nFROM clicks.log"
    page.get_by_label("SQL", exact=True).clear()
    page.keyboard.press("Enter")
    page.keyboard.insert_text(typed[1:])
    page.context.clear_cookies()
    page.get_by_role("button", name="Run").click()
    page.get_by_label("Name").fill("olive")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_label("SQL", exact=True)).to_have_value(typed)
    page.get_by_role("button", name="Send it now").click()
    expect(page.get_by_role("cell", name="rows: 1")).to_be_visible()
    stack.run("table", "drop", "clicks.log", "--yes")
