import json

from playwright.sync_api import expect

from tests.installation import eventually


def test_only_admins_reach_the_destinations(console):
    member = console("member")
    assert member.get("/destinations/").status_code == 403
    assert member.post("/destinations/-/add/webhook/", {"name": "a"}).status_code == 403


def test_a_webhook_is_set_up_tried_and_fed_on_a_running_stack(owner_page, stack, upstream):
    page = owner_page
    stack.run("sql", "CREATE SCHEMA hooked; CREATE TABLE hooked.deals (title text)", "--write")
    page.goto(f"{stack.console_url}/destinations/")
    page.get_by_role("link", name="Add Webhook").click()
    page.get_by_label("Name").fill("deals")
    page.get_by_label("Address").fill(f"{upstream.url}/in")
    page.get_by_label("Send").select_option("hooked.deals")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("It is on our own network")
    page.get_by_label("Address").fill(f"{upstream.url}/in")
    page.get_by_label("It is on our own network").check()
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".bh-question")).to_contain_text("which now are: title")
    page.get_by_role("button", name="Yes, go ahead").click()
    expect(page.locator("#key")).to_contain_text("whsec_")
    page.get_by_role("link", name="Done").click()
    page.get_by_role("button", name="Send a test").click()
    expect(page.get_by_text("took a test message")).to_be_visible()

    ntfy = ("destination", "set", "phone", "ntfy", "--allow-private")
    stack.run(*ntfy, stdin=f"\ufeff{upstream.url}/topic\r\n")
    stack.run("sql", "INSERT INTO hooked.deals VALUES ('Won')", "--write")
    eventually(lambda: any("Won" in each.body for each in upstream.seen))
    stack.run("destination", "test", "phone")
    page.goto(f"{stack.console_url}/destinations/")
    kinds = [json.loads(each.body)["type"] for each in upstream.seen if each.target == "/in"]
    assert kinds == ["test", "table.changed"]
    assert [each["fault"] for each in stack.run("destination", "list")["destinations"]] == [
        None
    ] * 2
    moved = ("destination", "set", "deals", "webhook", "--allow-private", "--yes")
    assert stack.run(*moved, stdin=f"{upstream.url}/new")["table"] == "hooked.deals"
    for name in ("deals", "phone"):
        stack.run("destination", "remove", name, "--yes")
