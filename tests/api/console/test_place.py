"""The console keeps a person's place, focus and typing, and shows them what matters."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, after_two_loads, press, sign_in
from tests.support.many_sessions import fill, originals
from tests.support.model import calls, edit, propose
from triage.app.operations import App
from triage.app.settings import load_settings

pytestmark = [pytest.mark.slow, pytest.mark.sampled, pytest.mark.usefixtures("short_sweep")]


def test_read_only_stays_chosen_whichever_host_is(serve, page):
    server = serve("web1 triage_mock=default triage_capability=EXECUTE_RW\ndb1 triage_mock=healthy\n")
    sign_in(page, server)
    writing, target = page.get_by_label("Propose fixes"), page.get_by_label("Target")
    target.select_option("db1")
    expect(writing).to_be_disabled()
    target.select_option("mock")
    writing.uncheck()
    for name in ("db1", "web1"):
        target.select_option(name)
        expect(writing).not_to_be_checked()
    page.get_by_label("Authorization").fill("Ticket 4711")
    press(page, "Start")
    expect(page.locator(".badge.advised")).to_be_visible()


def test_a_session_opens_at_its_top_and_back_returns_to_the_place_in_the_list(serve, page):
    fill(App(load_settings()).journal, 60, *originals())
    sign_in(page, serve(), "/sessions")
    rows = page.locator(".rows a")
    expect(rows).to_have_count(50)
    press(page, "Show older sessions")
    expect(rows).to_have_count(62)
    for go_back in (page.go_back, page.get_by_role("link", name="Back").click):
        rows.last.click()
        expect(page.get_by_role("heading", name="Timeline")).to_be_visible()
        assert page.evaluate("scrollY") == 0
        go_back()
        expect(rows.last).to_be_in_viewport()
        expect(rows.last).to_be_focused()


def test_on_a_phone_the_result_the_next_change_and_the_advice_on_danger_come_into_view(serve, model, page):
    typo = edit("/etc/nginx/conf.d/shop.conf", "proxy_read_timout", "proxy_read_timeout")
    model.play(calls(propose(typo, title="Mend it"), propose("systemctl restart nginx", title="Start it")))
    server = serve()
    page.set_viewport_size(PHONE)
    other = server.caller(name="another")
    path = other.start(symptom="The shop is down. " * 30)
    sign_in(page, server, path)
    page.get_by_role("button", name="Approve").scroll_into_view_if_needed()
    change = other.pending(path)
    amendment = {"digest": change["digest"], "verify": [{"command": "nginx -t"}]}
    other.post(f"{path}/remediations/{change['id']}/amendment", json=amendment)
    expect(page.get_by_role("heading", name="Mend it (amended)")).to_be_in_viewport()
    expect(page.locator(".approval")).to_contain_text("another amended this change")
    press(page, "Approve")
    expect(page.get_by_role("heading", name="Start it")).to_be_in_viewport()
    expect(page.locator(".badge.verified")).to_be_in_viewport()
    page.get_by_label("Ask a follow-up").fill("There is a burning smell from the server")
    press(page, "Send")
    expect(page.locator(".peril dd").first).to_be_in_viewport(ratio=1)
    expect(page.locator(".peril")).to_contain_text("power")


def test_typing_survives_a_reload_a_choice_and_a_slow_send_but_not_a_sign_out(serve, page):
    server = serve()
    path = server.caller().start("relay", symptom="It is dead")
    sign_in(page, server, path)
    page.get_by_label("Your answer").fill("It starts, and then")
    page.reload()
    expect(page.get_by_label("Your answer")).to_have_value("It starts, and then")

    press(page, "No, nothing happens")
    expect(page.locator("article.urgent")).to_be_visible()
    expect(page.locator("#message")).to_have_value("It starts, and then")
    page.get_by_label("A note").fill("One")
    page.route("**/notes", lambda route: (page.get_by_label("A note").fill("One, two"), route.continue_()))
    press(page, "Add note")
    expect(page.locator(".note p")).to_have_text("One")
    expect(page.get_by_label("A note")).to_have_value("One, two")
    press(page, "Sign out")
    sign_in(page, server, path)
    expect(page.locator("#message")).to_have_value("")


def test_focus_survives_refreshes_and_the_start_form_comes_first(serve, page):
    server = serve("".join(f"web{number} triage_mock=healthy\n" for number in range(60)))
    sign_in(page, server)
    expect(page.locator("a.host")).to_have_count(50)
    page.keyboard.press("Tab")
    expect(page.get_by_label("Target")).to_be_focused()
    row = page.locator("a.host", has_text="web12")
    row.focus()
    server.caller().start()
    expect(page.get_by_text("Waiting for a person")).to_be_visible()
    after_two_loads(page, "/hosts")
    expect(row).to_be_focused()
