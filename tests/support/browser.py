"""What the console's tests do in Chromium."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

PHONE = {"width": 360, "height": 740}
SCRIPT = "<script>document.title='ran'</script><img src=x onerror=document.title='ran'>"


def sign_in(page, server, path="", role="approver", name=None, url=None):
    page.goto(f"{url or server.url}/#{path}")
    page.get_by_label("Token").fill(server.caller(role, name).token)
    page.get_by_label("Stay signed in").check()
    page.keyboard.press("Enter")
    expect(page.get_by_label("Token")).to_have_count(0)


def press(page, name):
    page.get_by_role("button", name=name).click()


def tab_to(page, text):
    expect(page.get_by_text(text, exact=True).first).to_be_visible()
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == text:
            return page.keyboard.press("Enter")
    pytest.fail(f"{text} cannot be reached by keyboard")


def after_two_loads(page, pattern):
    """By then the page has been drawn again."""
    for _ in range(2):
        page.wait_for_event("requestfinished", lambda request: pattern in request.url)


def faults_of(page):
    """What axe finds serious, and whether the page is wider than the screen."""
    violations = Axe().run(page).response["violations"]
    serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
    faults = [f"{violation['id']}: {node['html']}" for violation in serious for node in violation["nodes"]]
    if page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]:
        faults.append("It scrolls sideways.")
    return faults
