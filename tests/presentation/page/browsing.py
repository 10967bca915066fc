"""Steps that the page's tests share."""

from urllib.parse import quote

import pytest

expect = pytest.importorskip("playwright.sync_api").expect


expect.set_options(timeout=30_000)


def visit(page, served, channel):
    page.goto(f"{served.address}#channel={quote(channel)}")
    expect(page.locator("#channel-title")).to_have_text(channel)
    expect(page.locator("#shown")).to_contain_text("reading")


def act(page, button, comment=""):
    button.click()
    page.get_by_label("Your name").fill("tester")
    page.get_by_label("Comment").fill(comment)
    return page.locator("dialog")
