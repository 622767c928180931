from playwright.sync_api import expect

from tests.accounts.person import NEW_PASSWORD, code_for, key_on


def test_from_an_invitation_to_a_login_with_a_recovery_code(stack, page):
    url = stack.run("staff", "invite", "newcomer")["url"]
    token, sent = url.partition("#")[2], []
    page.on("request", lambda request: sent.append(f"{request.url} {request.headers}"))
    page.goto(url)
    page.get_by_label("New password").fill(NEW_PASSWORD)
    assert token not in page.url
    page.get_by_label("The same again").fill(NEW_PASSWORD)
    page.get_by_role("button", name="Save and log in").click()
    expect(page.get_by_role("heading", name="Overview", level=1)).to_be_visible()
    assert token not in "".join(sent)

    page.goto(f"{stack.console_url}/account/two-step/")
    page.get_by_label("Code that the app shows").fill(code_for(key_on(page.content())))
    page.get_by_role("button", name="Confirm").click()
    with page.expect_download() as saved:
        page.get_by_role("link", name="Download").click()
    codes = saved.value.path().read_text().splitlines()

    page.context.clear_cookies()
    page.goto(f"{stack.console_url}/account/")
    page.get_by_label("Name").fill("newcomer")
    page.get_by_label("Password").fill(NEW_PASSWORD)
    page.get_by_role("button", name="Log in").click()
    page.get_by_label("Code").fill(codes[-1])
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_text("You have 9 recovery codes left.")).to_be_visible()
