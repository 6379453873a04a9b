"""The console when the network, the server or another person gets in between."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import press, sign_in
from tests.support.cli import statuses
from tests.support.server import Server

pytestmark = [pytest.mark.slow, pytest.mark.sampled, pytest.mark.usefixtures("short_sweep")]
PROXIES_ANSWERS = [
    {"status": 200, "content_type": "text/html", "body": "<h1>Log in to the VPN</h1>"},
    {"status": 401, "content_type": "text/html", "body": "<h1>Authorization Required</h1>"},
    {"status": 429, "json": {"message": "API rate limit exceeded"}},
]


def test_approve_works_with_more_waiting_tabs_than_a_browser_has_connections(serve, page):
    server = serve()
    paths = [server.caller().start() for _ in range(7)]
    sign_in(page, server)
    for path in paths:
        tab = page.context.new_page()
        tab.goto(f"{server.url}/#{path}")
        expect(tab.locator(".approval")).to_be_visible()
    press(tab, "Approve")
    expect(tab.locator(".badge.verified")).to_be_visible()


def test_an_approval_that_cannot_be_sent_is_an_error_and_is_never_sent_later(serve, page):
    server = serve()
    path = server.caller().start()
    page.clock.install()
    sign_in(page, server, path)
    page.route("**/decision", lambda held: None)
    with page.expect_request("**/decision"):
        press(page, "Approve")
    with page.expect_event("requestfailed", lambda request: request.method == "POST"):
        page.clock.fast_forward(11_000)
    expect(page.locator(".decision .problem")).to_contain_text("did not answer")
    page.get_by_label("Reason").fill("Agreed by phone")
    for answer in PROXIES_ANSWERS:
        page.route("**/decision", lambda route, _, answer=answer: route.fulfill(**answer))
        press(page, "Approve")
        expect(page.locator(".decision .problem")).to_contain_text(f"(status {answer['status']}). This may not have")
        expect(page.get_by_label("Reason")).to_have_value("Agreed by phone")
    page.get_by_role("link", name="Sessions").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert statuses(server.caller().get(path).json()) == ["pending"]


def test_pages_recover_from_a_restart_also_one_that_was_opened_meanwhile(page):
    server = Server()
    with server:
        path = server.caller().start()
        sign_in(page, server, path)
        expect(page.locator(".approval")).to_be_visible()
        other = page.context.new_page()
        other.goto(server.url)
        expect(other.get_by_text("Waiting for a person")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    other.get_by_role("link", name="needs approval").click()
    expect(other.get_by_text("This page cannot be shown")).to_be_visible()
    with server:
        press(other, "Approve")
        expect(page.locator(".badge.verified")).to_be_visible()
        assert page.get_by_role("alert").count() + other.get_by_role("alert").count() == 0


def test_a_page_catches_up_after_a_refresh_that_failed(serve, page):
    server = serve()
    caller = server.caller(name="another")
    path = caller.start()
    sign_in(page, server, path)
    expect(page.locator(".approval")).to_be_visible()
    page.route("**/remediations", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    caller.decide(path, caller.pending(path))
    caller.wait(path, "completed")
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")
    page.unroute("**/remediations")
    expect(page.locator(".badge.verified")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    page.route("**/events?*", lambda route: route.fulfill(**PROXIES_ANSWERS[0]))
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")


@pytest.mark.parametrize("is_sent", [True, False])
def test_whoever_rejects_just_after_an_approval_is_told_and_keeps_their_reason(serve, page, is_sent):
    server = serve()
    caller = server.caller(name="another")
    path = caller.start()
    sign_in(page, server, path)
    page.get_by_label("Reason").fill("Not before noon")

    def approve_first(route):
        caller.decide(path, caller.pending(path))
        route.continue_()

    if is_sent:
        page.route("**/decision", approve_first)
        press(page, "Reject")
    else:
        caller.decide(path, caller.pending(path))
    expect(page.locator("article.verified")).to_contain_text("decided by another")
    told = page.get_by_role("alert")
    expect(told).to_contain_text("another" if is_sent else "was not sent")
    expect(told).to_contain_text("Not before noon")
    expect(told).to_be_in_viewport()
    press(page, "Close")
    expect(told).to_have_count(0)


def test_a_revoked_token_leads_to_the_sign_in_and_an_unknown_session_is_explained(serve, page):
    server = serve()
    sign_in(page, server, "/sessions/0123abcd")
    expect(page.get_by_role("alert")).to_contain_text("no such session")
    page.evaluate("localStorage.setItem('token', 'revoked')")
    expect(page.get_by_label("Token")).to_be_focused()
    expect(page.get_by_role("alert")).to_contain_text("no longer valid")
    sign_in(page.context.new_page(), server)
    expect(page.get_by_role("alert")).to_contain_text("no such session")
