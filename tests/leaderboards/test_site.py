"""The site, in a real Chromium with no network."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import osrbench
from osrbench.leaderboards import site as pages
from osrbench.leaderboards.rows import difference
from osrbench.leaderboards.site_content import _verdict
from osrbench.reports import wording
from tests.support import Thumbnails, cli, forge, make_board, make_outputs

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
AXE = Path(sys.prefix, "node_modules/axe-core/axe.min.js")
HOSTILE = "</script><img src=x onerror=alert(1)> a&b=c#d?e%+'\""
DETECTORS = ["knn-radius", "knn-probability:k=5"]
PHONE = {"width": 360, "height": 740}


def as_snn(fields):
    fields["embedder"] |= {"name": "siamese", "family": "siamese"}


def with_hostile_names(fields):
    fields["detector"] |= {"name": HOSTILE, "citation": HOSTILE}
    fields["notes"] = [HOSTILE]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A suite of two families with an entry that lacks tasks, and a board that loads apart."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root := tmp_path_factory.mktemp("clone"))
        suite, records = make_board("boards/colours", DETECTORS, unknown="each", folds=1)
        for record in records:
            forge(record, as_snn, lambda s: s.assign(predicted=s.third, third=s.predicted))
        [lone] = osrbench.run(
            board=suite / "grey", detector="knn-probability:k=3", embedder=Thumbnails
        )
        forge(lone, with_hostile_names)
        osrbench.run(board=suite, detector=DETECTORS, embedder=Thumbnails)
        board = osrbench.new_board("boards/a #1?", make_outputs(), unknown="3")
        osrbench.run(board=board, detector=DETECTORS)
        patch.setattr(pages, "IN_PAGE", 70_000)
        rankings = osrbench.leaderboard("boards", "site", repository="https://example.org/code")
    return SimpleNamespace(root=root, rankings={each.name: each for each in rankings})


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def page(browser, built):
    """Fails the test if the page asks for a file outside the site, throws or opens a dialog."""
    page, folder, faults = browser.new_page(), (built.root / "site").as_uri(), []
    page.on("request", lambda sent: sent.url.startswith((folder, "data:")) or faults.append(sent))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.goto(f"{folder}/index.html")
    yield page
    page.close()
    assert not faults


def visit(page, address):
    page.evaluate("address => { location.hash = address }", address)


def titles(page):
    return page.locator("tbody [aria-expanded]")


def column(page, heading):
    number = page.locator("thead .sort").all_inner_texts().index(heading) + 2
    cells = page.locator(f".ranking > tbody > tr:first-child > :nth-child({number})")
    return [float(text.split()[0]) for text in cells.all_inner_texts() if text]


def tab_to(page, target):
    for _ in range(80):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"The Tab key does not reach {target}.")


def test_a_board_that_answers_comes_before_a_larger_suite_that_cannot(built):
    suite, board = built.rankings["colours"], built.rankings["colours/red"]
    others = [row for row in suite.entries if row.embedder != "siamese"]
    silent = SimpleNamespace(has_inputs=False, tasks=suite.tasks, entries=others)
    assert sorted([silent, board, suite], key=pages._place) == [suite, board, silent]


def test_each_row_of_links_holds_the_members_of_one_suite_outermost_first(page, built):
    names = ["a/b/c", "a/b", "z", "a/b/c/d", "a", "a/e"]
    page.evaluate(
        """async (names) => {
          const listed = names.map((name) => ({ name, title: name, file: "index.html" }));
          history.replaceState(null, "", "#a/b");
          const rankings = { has: () => true, get: () => undefined };
          (await import("main")).start(listed, rankings);
        }""",
        names,
    )
    expect(page.locator(".boards div")).to_have_text(["za", "be", "c"])


def test_the_first_page_answers_from_the_largest_suite_and_each_task_leads_to_its_board(
    page, built
):
    suite = built.rankings["colours"]
    expect(page.locator("h1")).to_have_text(suite.title)
    expect(page.locator(".lead")).to_contain_text("Open-set recognition")
    best, snn = suite.entries[0], next(r for r in suite.entries if r.embedder == "siamese")
    gap = difference(snn, best, suite.ranked_by)
    assert gap.sign == -1
    expect(page.locator(".answer .verdict")).to_contain_text("No.")
    for part in (".answer", ".compare .verdict"):
        expect(page.locator(part)).to_contain_text(wording.gap(gap.value, gap.low, gap.high))
    expect(page.locator(".answer")).to_contain_text(wording.figure(snn.figure))
    expect(page.locator("tbody", has_text=snn.title)).to_contain_text(wording.figure(snn.figure))
    assert page.get_by_role("link", name="Code").get_attribute("href") == "https://example.org/code"

    on_red = [round(100 * row.cells["red"].figure.value, 1) for row in suite.entries]
    assert column(page, "red") == on_red
    page.get_by_role("link", name="red board").click()
    expect(page.locator("h1")).to_have_text(built.rankings["colours/red"].title)
    assert column(page, "OSCR") == sorted(on_red, reverse=True)
    with page.expect_download() as download:
        page.get_by_role("link", name="colours-red.csv").click()
    assert download.value.suggested_filename == "colours-red.csv"
    table = built.root / "site/colours/red/leaderboard.csv"
    assert download.value.path().read_bytes() == table.read_bytes()


def test_the_address_holds_the_view_and_the_controls_agree_with_it(page, built):
    entries = built.rankings["colours"].entries
    page.get_by_label("Columns").select_option("metrics")
    for heading, key, best in (("Top-1", "top1", max), ("MN", "mn", min), ("MN", "mn", max)):
        page.get_by_role("button", name=heading, exact=True).click()
        assert column(page, heading)[0] == round(
            100 * best(e.metrics[key].value for e in entries), 1
        )
    page.get_by_role("searchbox").press_sequentially("SIAMESE + knn-r")
    expect(titles(page)).to_have_text(["siamese + knn-radius"])
    titles(page).click()
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("SIAMESE + knn-r")
    expect(page.locator("[aria-sort=descending]")).to_contain_text("MN")
    expect(page.locator(".details")).to_have_count(1)
    page.go_back()
    expect(page.locator(".details")).to_have_count(0)
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(titles(page)).to_have_count(5)
    page.get_by_role("checkbox").check()
    expect(titles(page)).to_have_count(sum(entry.tied for entry in entries))
    page.get_by_label("Family").select_option("siamese")
    expect(page.locator(".count")).to_have_text("0 of 5 entries")

    visit(page, "colours?sort=nothing&family=frozen&open=gone")
    expect(page.get_by_role("alert")).to_contain_text("sort=nothing, open=gone")
    expect(page.get_by_label("Family")).to_have_value("frozen")
    visit(page, "gone%<b>")
    expect(page.get_by_role("alert")).to_contain_text("no suite or board “gone%<b>”")


def test_any_two_entries_are_compared_as_the_command_compares_them(page, built, monkeypatch):
    board = built.rankings["colours/grey"]
    first, second = board.entries[-1], board.entries[1]
    visit(page, board.name)
    expect(page.locator("h1")).to_have_text(board.title)
    page.locator("[aria-label=dot] circle").first.hover(force=True)  # the best is drawn last
    expect(page.locator("[aria-label=tip]")).to_contain_text(first.title)
    page.mouse.down()
    page.mouse.up()
    page.get_by_role("button", name="Compare with another").click()
    expect(page.locator("#compare-b")).to_be_focused()
    page.locator("#compare-b").select_option(second.title)
    gap = difference(first, second, board.ranked_by)
    expect(page.locator(".compare .verdict")).to_contain_text(
        wording.gap(gap.value, gap.low, gap.high)
    )
    monkeypatch.chdir(built.root)
    printed = cli(*shlex.split(page.locator(".compare code").inner_text())[1:]).stdout
    assert wording.gap(gap.value, gap.low, gap.high) in printed
    for kind, key in (("ROC", "near.auroc"), ("OSCR", "near.oscr")):
        chart = page.locator(".compare").get_by_role("img", name=f"{kind} curve, near")
        lines = chart.locator("svg").evaluate(
            """svg => [...svg.querySelectorAll("[aria-label=line] path")].map(path =>
                path.getAttribute("d").slice(1).split("L").map(point =>
                    point.split(",").map((at, n) => svg.scale("xy"[n]).invert(at) / 100)))"""
        )
        areas = [np.trapezoid(*np.array(line).T[::-1]) for line in lines]
        assert areas == pytest.approx([row.metrics[key].value for row in (first, second)], abs=0.02)


def test_a_command_is_copied_by_keyboard_alone_and_gives_its_rows_figures(page, built, monkeypatch):
    board = built.rankings["a #1?"]
    assert (built.root / "site" / board.name / pages.DATA).is_file()
    for target in (
        page.get_by_role("link", name=board.title),
        page.get_by_role("button", name="Explain OSCR"),
    ):
        tab_to(page, target)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text(board.title)
    expect(page.locator(":popover-open")).to_contain_text("Higher is better")
    page.keyboard.press("Escape")
    for target in (titles(page).first, page.locator(".details").get_by_role("button", name="Copy")):
        tab_to(page, target)
        page.keyboard.press("Space")
    expect(page.locator(".details output")).to_have_text("Copied.")
    expect(page.locator(".details")).to_contain_text("own data: outputs.npz")

    shutil.copytree(
        built.root, "clone", ignore=shutil.ignore_patterns("records", "site", "colours")
    )
    monkeypatch.chdir("clone")
    cli(*shlex.split(page.evaluate("navigator.clipboard.readText()"))[1:])
    [record] = map(osrbench.load_record, Path("boards", board.name).glob("records/*"))
    cells = page.locator(".ranking > tbody > tr").first.locator("td:not(.rank)").all_text_contents()
    assert cells == [wording.figure(record.metrics[key]) for key in board.columns]


def test_at_phone_width_all_stays_on_the_screen_and_names_stay_text(page):
    page.set_viewport_size(PHONE | {"height": 400})
    page.get_by_role("button", name="onerror").click()
    page.reload()
    details = page.locator(".details")
    assert f"{HOSTILE}:k=3" in shlex.split(details.locator("code").inner_text())
    assert page.locator("img").count() == 0
    details.scroll_into_view_if_needed()
    page.locator(".scroll").evaluate("table => table.scrollTo(999, 250)")
    frame = page.locator(".scroll").bounding_box()
    assert page.locator("thead").bounding_box()["y"] == pytest.approx(frame["y"], abs=2)
    for part in (details, titles(page).last):
        box = part.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= PHONE["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


@pytest.mark.skipif(not AXE.is_file(), reason="needs: npm install --prefix .venv axe-core")
@pytest.mark.parametrize(("name", "width"), [("colours", 1280), ("colours/red", 360)])
def test_an_accessibility_checker_finds_nothing_serious(page, name, width):
    page.set_viewport_size({"width": width, "height": 740})
    visit(page, f"{name}?open=siamese+%2B+knn-radius")
    expect(page.locator(".details")).to_have_count(1)
    page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations']}).then(all => all.violations)")
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert {each["id"]: each["nodes"][0]["html"] for each in serious} == {}


@pytest.mark.parametrize(
    ("lead", "held_back_lead", "tied", "key", "verdict"),
    [
        (0.2, 0.2, False, "top1", "Yes."),
        (0.2, 0.01, False, "top1", "Not clearly. The best SNN leads, but not beyond doubt on"),
        (0.2, 0.2, True, "top1", "Not clearly. The best SNN leads, but not beyond doubt among"),
        (0.01, 0.2, True, "top1", "Not clearly. These data"),
        (0.2, 0.2, True, "mn", "No."),
    ],
)
def test_the_answer_is_yes_only_if_the_lead_is_no_tie_and_holds_off_the_development_tasks(
    lead, held_back_lead, tied, key, verdict
):
    def row(rounds, held_back=None):
        metrics = {key: None}
        return SimpleNamespace(
            rounds={key: rounds}, metrics=metrics, held_back=held_back, tied=tied
        )

    noise = np.linspace(-0.1, 0.1, 99)
    best, rival = row(lead + noise, row(held_back_lead + noise)), row(0 * noise, row(0 * noise))
    assert _verdict(best, [rival], key).startswith(verdict)


def test_a_small_site_is_one_page(built, monkeypatch):
    monkeypatch.chdir(built.root)
    assert list(pages.files(list(built.rankings.values()), Path("s"), {})) == [Path("s/index.html")]


def test_links_go_to_the_workflows_repository_or_to_the_clone_and_are_never_invented(monkeypatch):
    monkeypatch.delenv("GITHUB_SERVER_URL", raising=False)
    for name in ("clone/.git", "clone/README.md"):
        os.makedirs("clone", exist_ok=True)
        Path(name).touch()
    paper = {"Paper": pages.PAPER}
    assert pages.links(Path("site"), None) == paper
    assert (
        pages.links(Path("clone/site"), None) == {"Code": "../", "Manual": "../README.md"} | paper
    )
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://example.org")
    monkeypatch.setenv("GITHUB_REPOSITORY", "a/b")
    assert (
        pages.links(Path("site"), None)["Manual"] == "https://example.org/a/b/blob/HEAD/README.md"
    )
    with pytest.raises(osrbench.OsrbenchError, match="no web address"):
        pages.links(Path("site"), "javascript:alert(1)")
