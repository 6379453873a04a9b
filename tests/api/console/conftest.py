"""The console, in Debian's Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

# Each reached the last of the main browsers in 2023 or later. Without them, every test also shows that none is needed.
TOO_NEW = """
    Map.groupBy Object.groupBy Promise.withResolvers Promise.try AbortSignal.any URL.parse URL.canParse Array.fromAsync
    Array.prototype.toSorted Array.prototype.toReversed Array.prototype.with Set.prototype.union RegExp.escape
    Set.prototype.difference Iterator.prototype.map Iterator.prototype.filter Element.prototype.ariaLabel
    Element.prototype.ariaBusy Element.prototype.role Element.prototype.moveBefore window.navigation
"""


@pytest.fixture
def page(request, isolated):
    if not (program := shutil.which("chromium")):
        pytest.skip("it needs chromium")
    if "lab" in request.fixturenames:
        request.getfixturevalue("lab")  # so that the browser starts in its network
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        context = browser.new_context(ignore_https_errors=True, permissions=["clipboard-read", "clipboard-write"])
        context.add_init_script("".join(f"delete {name};" for name in TOO_NEW.split()))
        trouble, ours = [], ("http://127.0.0.1:", "https://127.0.0.1:", "data:", "blob:")
        context.on("weberror", lambda fault: trouble.append(fault.error.stack))
        context.on("console", lambda message: "Content Security" in message.text and trouble.append(message.text))
        context.on("request", lambda sent: sent.url.startswith(ours) or trouble.append(sent.url))
        yield context.new_page()
    assert trouble == []
