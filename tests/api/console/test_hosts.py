"""The home page and a host's page."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, faults_of, press, sign_in
from tests.support.model import calls, finding, read

pytestmark = [pytest.mark.slow, pytest.mark.sampled]
FLEET = """
[web]
web[001:998] triage_mock=nginx-typo triage_capability=EXECUTE_RW
[storage]
zfs1 triage_mock=array-active-but-lost
zfs2 triage_mock=healthy
"""


def test_a_thousand_hosts_come_worst_first_and_a_fixed_one_shows_as_fixed(serve, page):
    server = serve(FLEET)
    caller = server.caller()
    for name in ("zfs1", "zfs2", "web500"):
        caller.wait(caller.start(name), "completed")
    caller.pending(caller.start("web500", capability="EXECUTE_RW"))
    sign_in(page, server)
    names, counts = page.locator(".host .name"), page.locator(".counts button")
    expect(counts).to_have_text(["1,000 All", "1 Emergency", "1 Urgent", "997 Not looked at", "1 Nothing to do"])
    assert names.all_inner_texts()[:2] == ["zfs1", "web500"]
    expect(page.locator("a.session .badge")).to_have_text(["needs approval"])
    page.get_by_label("Group").select_option("storage")
    press(page, "Nothing to do")
    expect(names).to_have_text(["zfs2"])
    page.reload()
    expect(names).to_have_text(["zfs2"])
    page.get_by_role("link", name="Hosts").click()
    page.get_by_label("Search").fill("NGINX")
    names.click()

    expect(page.locator("article.urgent")).to_contain_text("nginx")
    page.get_by_role("link", name="needs approval").click()
    press(page, "Approve")
    expect(page.locator(".badge.completed")).to_be_visible()
    page.get_by_role("link", name="web500", exact=True).click()
    expect(page.locator(".verdict .badge")).to_have_text("nothing to do")
    expect(page.get_by_role("img", name="from urgent to nothing to do")).to_be_visible()
    page.get_by_text("Read it now").click()
    page.get_by_label("Your reason").fill("Ticket 4711")
    press(page, "Read changes and errors")
    expect(page.locator(".moments")).to_contain_text("proxy_read_timeout")
    press(page, "Undo")
    expect(page.locator(".approval")).to_contain_text("put back what")


def test_a_finding_that_no_later_look_could_check_is_dismissed_on_the_hosts_page(lab, model, serve, page):
    model.play(calls(read("echo broken"), finding("echo broken", "broken", title="Orders fail")))
    server = serve(f"lab ansible_ssh_common_args='-F {lab.ssh_config}'")
    for brain in ("claude", "rules"):
        server.caller().wait(server.caller().start("lab", brain=brain), "completed")
    sign_in(page, server, "/hosts/lab")
    expect(page.locator("article.urgent")).to_contain_text("A model found this earlier")
    page.get_by_label("Your own reason").fill("I placed an order")
    press(page, "Dismiss the finding")
    expect(page.locator("article.urgent")).to_have_count(0)
    expect(page.locator(".verdict")).not_to_contain_text("Orders fail")


@pytest.mark.parametrize(
    ("theme", "screen"),
    [
        ("light", PHONE),
        ("dark", {"width": 1280, "height": 900}),
        pytest.param("dark", PHONE, marks=pytest.mark.exhaustive),
        pytest.param("light", {"width": 1280, "height": 900}, marks=pytest.mark.exhaustive),
    ],
)
def test_axe_finds_nothing_serious_on_any_page(serve, page, theme, screen, short_sweep):
    server = serve("web1 triage_mock=healthy")
    caller = server.caller()
    caller.decide(done := caller.start(), caller.pending(done))
    caller.wait(done, "completed")
    caller.pending(waiting := caller.start(symptom="The shop is down"))
    page.set_viewport_size(screen)
    page.emulate_media(color_scheme=theme)
    page.goto(server.url)
    expect(page.get_by_label("Token")).to_be_visible()
    assert faults_of(page) == []
    sign_in(page, server)
    pages = {"": ".host", "/sessions": ".session", "/hosts/mock": ".chart", waiting: ".approval", done: ".verified"}
    for path, mark in pages.items():
        page.goto(f"{server.url}/#{path}")
        expect(page.locator(mark).first).to_be_visible()
        assert faults_of(page) == [], path
