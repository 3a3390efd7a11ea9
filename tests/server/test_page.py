import pytest
from playwright.sync_api import expect

from tests.browser import chromium, visiting
from tests.server.conftest import MARKUP


@pytest.fixture(scope="module")
def browser():
    with chromium() as found:
        yield found


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_shows_what_the_api_answers(browser, server, width):
    def expect_answer(**question):
        names = [place["name"] for place in server.ask(**question)["recommendations"]]
        assert MARKUP in names[0]
        expect(page.locator("#results b")).to_contain_text(names)
        expect(page.locator("#pins .rank")).to_have_count(len(names))

    with visiting(browser, server.url, width) as page:
        expect(page.locator("#results li")).to_have_count(10)
        page.fill("#user", "u3")
        page.press("#user", "Tab")
        expect_answer(user="u3")
        page.fill("#at", "2024-06-01T08:10")
        page.click("summary")
        page.check("#new-only")
        expect_answer(user="u3", at="2024-06-01T08:10", new_only=True)

        page.click("#clear")
        expect(page.locator("#length")).to_have_text("0 check-ins")
        page.wait_for_function("() => document.querySelector('#pins .rank').style.left")
        pin = page.locator("#pins .rank").first.bounding_box()
        page.mouse.click(pin["x"] + 13, pin["y"] + 13)
        expect(page.locator("#length")).to_have_text("1 check-in")
        expect(page.locator("#trail li")).to_contain_text(MARKUP)
        assert page.locator("img").count() == 0
        expect(page.locator("#tiles")).to_be_hidden()


def test_the_api_page_works_offline(browser, server):
    with visiting(browser, server.url) as page:
        page.click("text=API")
        expect(page.get_by_text("/v1/checkins")).to_be_visible()
