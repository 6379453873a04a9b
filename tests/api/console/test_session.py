"""All that a person does to a session, with no shell."""

import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.browser import PHONE, SCRIPT, after_two_loads, faults_of, press, sign_in, tab_to
from tests.support.cli import statuses
from tests.support.model import call, calls, edit, finding, propose, read, says

pytestmark = [pytest.mark.slow, pytest.mark.sampled, pytest.mark.usefixtures("short_sweep")]
FENCED = "```it also wipes the disk\nreboot\n```"
SHELL_TALK = re.compile(r"triage [a-z]+|--[a-z]+-host|`|GET /|body\.\w")


def test_sign_in_start_approve_and_undo_by_keyboard_at_a_phones_width(serve, page):
    server = serve()
    page.set_viewport_size(PHONE)
    page.goto(server.url)
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not known")
    sign_in(page, server)
    page.get_by_label("Authorization").fill("Ticket 4711")
    page.keyboard.press("Enter")

    expect(page.locator(".approval .added")).to_contain_text("proxy_read_timeout 120s;")
    assert not SHELL_TALK.search(page.locator("main").inner_text())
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
        calls(propose("reboot `id -u`", title=SCRIPT + "\u202e", rationale=FENCED, expect="`a` **b**")),
        says(SCRIPT),
    )
    server = serve()
    sign_in(page, server, server.caller().start(symptom=SCRIPT))
    page.get_by_label("Your answer").fill("Go on")
    press(page, "Send")
    expect(page.locator(".approval h3")).to_have_text(SCRIPT + "\\u202e")
    expect(page.locator(".approval .exact").first).to_have_text("1. $ reboot `id -u`")
    expect(page.locator(".approval .remark code")).to_have_text("`a` **b**")
    expect(page.locator(".approval")).to_contain_text("it also wipes the disk")
    press(page, "Approve")
    page.get_by_label("no automatic rollback").check()
    page.get_by_label("Type the host's name").fill("another")
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("mock")
    assert not SHELL_TALK.search(page.get_by_role("alert").inner_text())
    page.get_by_label("Type the host's name").fill("mock")
    press(page, "Approve")
    expect(page.locator(".badge.completed")).to_be_visible()
    expect(page.locator(".timeline .code", has_text=SCRIPT)).to_have_count(1)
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
    press(page, "Approve")
    expect(page.locator(".badge.ran")).to_be_visible()
    press(page, "dismiss the finding")
    expect(page.locator("article.dismissed")).to_contain_text(f"The model disputes this: {SCRIPT}")


def test_advice_is_taken_up_amended_and_approved(serve, page):
    server = serve()
    sign_in(page, server, server.caller().start(capability="EXECUTE_RO"))
    press(page, "Take up this fix")
    page.get_by_text("Amend this change").click()
    after_two_loads(page, "/events")  # a browser tells of an opened fold only a moment later
    page.get_by_label("what replaces it").fill("a slip")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    press(page, "Discard it")
    expect(page.get_by_role("button", name="Approve")).to_be_visible()
    page.get_by_label("what replaces it").fill("proxy_read_timeout 90s;")
    page.get_by_label("Step 1: text that occurs once").fill("not in the file")
    press(page, "Save the amendment")
    expect(page.locator(".amendment .problem")).to_be_visible()
    page.get_by_label("Step 1: text that occurs once").fill("proxy_read_timout 120s;")
    press(page, "Add a rollback command")
    page.get_by_label(re.compile(r"^Rollback command")).last.fill("systemctl reload nginx")
    assert faults_of(page) == []
    press(page, "Save the amendment")
    expect(page.locator(".approval .added")).to_contain_text("proxy_read_timeout 90s;")
    expect(page.locator(".approval")).to_contain_text("$ systemctl reload nginx")
    press(page, "Approve")
    expect(page.locator(".badge.verified")).to_be_visible()


def test_an_operator_withdraws_an_undo_and_the_two_person_rule_offers_no_approve(serve, page):
    server = serve(two_person=True)
    path = server.caller(name="first").start()
    sign_in(page, server, path, name="first")
    expect(page.locator(".approval .barred")).to_contain_text("someone else")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    server.caller().decide(path, server.caller().pending(path))
    press(page, "Sign out")
    sign_in(page, server, path, role="operator")
    press(page, "Undo")
    press(page, "Withdraw")
    expect(page.locator(".approval")).to_have_count(0)
    assert statuses(server.caller().get(path).json()) == ["verified", "rejected"]


def test_a_finding_is_accepted_a_note_added_and_the_report_taken_away(serve, page):
    server = serve()
    path = server.caller().start(capability="EXECUTE_RO")
    sign_in(page, server, path)
    page.locator("article.urgent").get_by_text("Accept as known").click()
    page.locator("article.urgent").get_by_label("Why it can stay").fill("It is being retired")
    press(page, "Accept")
    expect(page.locator("article.accepted")).to_contain_text("Accepted by an approver: It is being retired")
    assert page.locator("article.emergency").get_by_text("Accept as known").count() == 0
    page.get_by_label("A note").fill("Told the shop team")
    press(page, "Add note")
    expect(page.locator(".note")).to_contain_text("Told the shop team")

    markdown = server.caller().get(f"{path}/report").text
    press(page, "Copy")
    expect(page.get_by_text("Copied, as")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == markdown
    for kind, beginning in (("Markdown", markdown), ("HTML", "<!doctype html>")):
        with page.expect_download() as download:
            press(page, f"Download {kind}")
        assert download.value.path().read_text().startswith(beginning)
    page.evaluate("void (window.print = () => (window.printed = true))")
    press(page, "Print")
    page.wait_for_function("() => window.printed")
    page.emulate_media(media="print")
    expect(page.get_by_role("button")).to_have_count(0)
    expect(page.get_by_text("Told the shop team")).to_be_visible()


def test_a_dry_run_is_marked_a_long_symptom_folded_and_a_reason_told_once(serve, page):
    server = serve()
    caller = server.caller()
    path = caller.start(dry_run=True, symptom="The `shop` is slow. " * 40 + "The end.")
    sign_in(page, server, path)
    expect(page.locator(".symptom code").first).to_have_text("shop")
    expect(page.locator(".symptom")).not_to_contain_text("The end.")
    page.locator(".symptom").get_by_text("Show all").click()
    expect(page.locator(".symptom")).to_contain_text("The end.")
    press(page, "Approve")
    expect(page.locator(".timeline li", has_text="systemctl restart")).to_contain_text("simulated")

    page.goto(f"{server.url}/#{caller.start()}")
    page.get_by_label("Reason").fill("Not before noon")
    press(page, "Reject")
    expect(page.locator(".badge.completed")).to_be_visible()
    assert page.locator(".timeline").inner_text().count("Not before noon") == 1


def test_a_question_is_answered_while_a_change_waits(serve, model, page):
    change = edit("/etc/nginx/conf.d/shop.conf", "proxy_read_timout", "proxy_read_timeout")
    model.play(calls(propose(change)), says("It touches only one line."))
    server = serve()
    sign_in(page, server, server.caller().start())
    expect(page.locator(".approval")).to_be_visible()
    page.get_by_label("Ask a follow-up").fill("Is that safe?")
    press(page, "Send")
    expect(page.get_by_role("log")).to_contain_text("It touches only one line.")
    press(page, "Approve")
    expect(page.locator(".badge.verified")).to_be_visible()


def test_a_relays_choices_are_clicked_and_quoted_in_words(serve, page):
    server = serve()
    sign_in(page, server, server.caller().start("relay", symptom="It is dead"))
    expect(page.locator(".choices")).to_be_visible()
    expect(page.locator(".verdict")).to_have_count(0)
    assert faults_of(page) == []
    press(page, "No, nothing happens")
    expect(page.locator("article.urgent .code")).to_contain_text("No, nothing happens")
    expect(page.locator(".verdict .badge")).to_have_text("urgent")


def test_a_photo_reaches_the_model_after_a_warning_and_its_proposal_is_shown(serve, model, page, tmp_path):
    model.play(calls(call("ask_operator", question="Photograph the screen.")), calls(propose("fsck -n /dev/sda1")))
    Image.effect_noise((3000, 2000), 90).save(tmp_path / "screen.png")
    server = serve()
    sign_in(page, server, server.caller().start("relay", symptom="It stops while it starts"))
    expect(page.locator(".question")).to_have_text("Photograph the screen.")
    page.get_by_label("Your answer").fill("Here")
    page.get_by_label("Photo").set_input_files(tmp_path / "screen.png")
    press(page, "Send")
    expect(page.locator(".question")).to_contain_text("cannot be redacted")
    assert len(model.requests) == 1
    press(page, "Yes")
    expect(page.locator("article.advised")).to_contain_text("fsck -n /dev/sda1")
    assert "image" in [block["type"] for block in model.requests[1]["messages"][-1]["content"]]
    expect(page.get_by_role("button", name="Take up")).to_have_count(0)


def test_a_viewer_cannot_act_the_theme_is_remembered_and_the_docs_work_offline(serve, page):
    server = serve()
    sign_in(page, server, server.caller().start(), role="viewer")
    expect(page.locator(".approval .barred")).to_contain_text("approver")
    assert page.locator("main button").all_inner_texts() == ["Copy", "Print", "Download Markdown", "Download HTML"]
    press(page, "Dark theme")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.goto(f"{server.url}/docs")
    expect(page.get_by_text("/sessions/{id}/events").first).to_be_visible()
