import pytest

from tests.presentation.rig import CHROMIUM, chromium


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    pytest.importorskip("playwright")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """In a zone far from UTC. A script error, or anything that the page's policy blocks, fails the test."""
    context = browser.new_context(timezone_id="Asia/Tokyo", viewport={"width": 1300, "height": 900})
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    yield page
    context.close()
    assert not faults
