"""The console, in Debian's Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.many_sessions import fill, originals
from tests.support.model import call, calls, finding, propose, read, says
from triage.app.operations import App
from triage.app.settings import load_settings

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="it needs chromium")]
SCRIPT = "<script>document.title='ran'</script><img src=x onerror=document.title='ran'>"


@pytest.fixture
def page():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        trouble = []
        page.on("pageerror", trouble.append)
        page.on("console", lambda it: "Content Security" in it.text and trouble.append(it.text))
        page.on("request", lambda it: it.url.startswith(("http://127.0.0.1:", "data:")) or trouble.append(it.url))
        yield page
    assert trouble == []


def sign_in(page, server, path="", role="approver"):
    page.goto(f"{server.url}/#{path}")
    page.get_by_label("Token").fill(server.caller(role).token)
    page.keyboard.press("Enter")


def tab_to(page, text):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == text:
            return page.keyboard.press("Enter")
    pytest.fail(f"{text} cannot be reached by keyboard")


def test_sign_in_start_approve_and_undo_by_keyboard_at_a_phones_width(serve, page):
    server = serve()
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(server.url)
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not known")
    sign_in(page, server)
    page.get_by_label("Authorization").fill("Ticket 4711")
    page.keyboard.press("Enter")

    expect(page.locator(".approval .added")).to_contain_text("proxy_read_timeout 120s;")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_label("Reason").press("Enter")
    tab_to(page, "Approve on mock")
    expect(page.locator(".badge.verified")).to_be_visible()
    tab_to(page, "Undo")
    expect(page.locator(".approval")).to_contain_text("put back what")
    tab_to(page, "Approve on mock")
    expect(page.locator(".badge.rolled_back")).to_have_text("rolled back")


def test_a_script_in_a_log_stays_text_and_a_risky_change_is_confirmed(serve, model, page):
    log = f'echo "{SCRIPT}"'
    model.play(
        calls(read(log), finding(log, SCRIPT, title=SCRIPT), call("ask_operator", question=SCRIPT)),
        calls(propose("reboot", title=SCRIPT + "\u202e")),
        says(SCRIPT),
    )
    server = serve()
    sign_in(page, server, server.caller().start(symptom=SCRIPT))
    page.get_by_label("Your answer").fill("Go on")
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".approval h3")).to_have_text(SCRIPT + "\\u202e")
    page.get_by_role("button", name="Approve").click()
    page.get_by_label("no automatic rollback").check()
    page.get_by_label("Type the host's name").fill("mock")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".badge.completed")).to_be_visible()
    assert page.locator(".timeline .code", has_text=SCRIPT).count() == 1
    assert (page.locator("main script, main img").count(), page.title()) == (0, "mock · Triage")


def test_a_requested_command_is_approved_and_a_disputed_finding_dismissed(serve, model, page):
    key, quoted = "unit.failed:nginx.service", [{"command": "cat /etc/hostname", "quote": "web1"}]
    model.play(
        calls(read("cat /etc/hostname"), call("dispute_finding", key=key, reason=SCRIPT, evidence=quoted)),
        calls(call("request_command", command="sync", purpose="To see")),
    )
    server = serve()
    sign_in(page, server, server.caller().start())
    expect(page.locator(".approval h3")).to_have_text("Run once: sync")
    page.get_by_label("no automatic rollback").check()
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".badge.ran")).to_be_visible()
    page.get_by_role("button", name="dismiss the finding").click()
    expect(page.locator("article.dismissed")).to_contain_text(f"The model disputes this: {SCRIPT}")


def test_a_viewer_cannot_act_the_theme_is_remembered_and_the_docs_work_offline(serve, page):
    server = serve()
    sign_in(page, server, server.caller().start(), role="viewer")
    expect(page.get_by_text("Only an approver can decide")).to_be_visible()
    assert page.locator("main button").count() == 0
    page.get_by_role("button", name="Dark theme").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.goto(f"{server.url}/docs")
    expect(page.get_by_text("/sessions/{id}/events").first).to_be_visible()


@pytest.mark.exhaustive
def test_the_list_of_sessions_comes_a_page_at_a_time(serve, page, short_sweep):
    fill(App(load_settings()).journal, 60, *originals())
    server = serve()
    server.caller().start(symptom=SCRIPT)
    sign_in(page, server)
    expect(page.locator("ul.rows li")).to_have_count(50)
    expect(page.get_by_text(SCRIPT)).to_be_visible()
    page.get_by_text("Show older sessions").click()
    expect(page.locator("ul.rows li")).to_have_count(63)
    expect(page.get_by_text("Show older sessions")).to_have_count(0)
