"""The site, in a real Chromium with no network."""

import shlex
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
ENTRIES = "article:visible .ranking > tbody:visible"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(params=[1280, 360], ids=["desktop", "phone"])
def page(browser, published, request):
    """Fails the test if the page asks for any other file, throws or opens a dialog."""
    page = browser.new_page(viewport={"width": request.param, "height": 740}, offline=True)
    address, events = (published.site / "index.html").as_uri(), []
    page.on("request", lambda sent: events.append(sent.url))
    page.on("pageerror", lambda error: events.append(error))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.goto(address)
    yield page
    page.close()
    assert events == [address]


def column(page, number):
    return page.locator(f"{ENTRIES} > tr:first-child > :nth-child({number})").all_inner_texts()


def test_sorting_and_filtering(page, published):
    entries = published.rankings[0].entries
    expected = sorted((round(100 * e.metrics["top1"].value, 1) for e in entries), reverse=True)
    for order in (expected, expected[::-1]):
        page.get_by_role("button", name="Top-1").click()
        assert [float(text.split()[0]) for text in column(page, 5)] == order
    page.get_by_role("searchbox").fill("RADIUS thumb")
    expect(page.locator(ENTRIES)).to_have_count(2)
    expect(page.locator(".scatter g:visible")).to_have_count(2)
    page.get_by_role("searchbox").fill("")
    page.get_by_role("checkbox").check()
    expect(page.locator(ENTRIES)).to_have_count(sum(entry.tied for entry in entries))
    page.get_by_role("combobox").select_option("siamese")
    expect(page.locator("output:visible")).to_have_text("0 of 6 entries")


def test_an_entry_opens_to_its_curves_and_command_within_the_screen(page, published):
    best = published.rankings[0].entries[0]
    page.locator(".scatter g[data-entry='1'] circle").click()
    details = page.locator(".details:visible")
    assert shlex.split(details.locator("code").inner_text())[:4] == shlex.split(
        "osrbench run --board boards/colours"
    )
    for title, key in (("ROC", "near.auroc"), ("OSCR", "near.oscr")):
        line = details.get_by_role("img", name=title).locator("polyline").first
        x, y = np.array([p.split(",") for p in line.get_attribute("points").split()], float).T / 200
        assert np.trapezoid(1 - y, x) == pytest.approx(best.metrics[key].value, abs=0.02)
    box, width = details.bounding_box(), page.viewport_size["width"]
    assert 0 <= box["x"] < box["x"] + box["width"] <= width
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.locator("[aria-expanded=true]").click()
    expect(details).to_have_count(0)


def test_one_board_shows_at_a_time_and_its_downloads_exist(page, published):
    for link, standings in zip(page.locator("nav a").all(), published.rankings, strict=True):
        link.click()
        expect(page.locator(ENTRIES)).to_have_count(len(standings.entries))
        files = [a.get_attribute("href") for a in page.locator("footer a:visible").all()]
        assert [(published.site / file).is_file() for file in files] == [True] * 3


def test_names_stay_text(page, published):
    page.get_by_role("button", name="onerror").click()
    assert page.locator("img").count() == 0
    assert published.hostile in shlex.split(page.locator(".details:visible code").inner_text())
