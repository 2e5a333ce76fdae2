"""The examples in the docs run as written."""

import glob
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import timm
import torch

import osrbench
from osrbench.leaderboards.site import GUIDES
from studies import fill
from tests.support import ROOT, cli, cli_process, photo_table

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
PAGES += [ROOT / "leaderboards/README.md"]
EXAMPLES = re.compile(r"```(sh|python)\n(.*?)```", re.S)


def commands(code):
    return re.split(r"\n| && ", code.replace("\\\n", "").strip())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def follow(command, site, run):
    """Run one command as a shell would, and give its output."""
    program, *words = shlex.split(command)
    if program == "pip":  # into the test's own folder, and offline
        flags = ["--no-deps", "--no-build-isolation", "--no-index", "--target", site]
        return subprocess.check_output([sys.executable, "-m", "pip", "install", *flags, words[-1]])
    return run(*(each for word in words for each in sorted(glob.glob(word)) or [word])).stdout


@pytest.fixture
def readers_files(photos, tmp_path, monkeypatch):
    """The files that the pages suppose the reader to have."""
    table = photo_table(photos)
    details = {"patient_id": table.index // 2, "site": "arm", "age": 20 + table.index // 2 * 7 % 60}
    table.assign(**details).to_csv("clinic.csv", index=False)
    torch.save(timm.create_model("resnet18").state_dict(), "ours.pth")
    Path("moths").mkdir()
    for number, path in enumerate(table.path):
        shutil.copy(path, f"moths/{number}.png")
    moths = table.assign(id=table.index, species=table.label, specimen=table.index // 2)
    moths.to_csv("moths/labels.csv")
    monkeypatch.setenv("OSRBENCH_DATA", str(tmp_path))


@pytest.mark.parametrize(
    ("page", "records"),
    [
        ("docs/features.md", 0),
        ("docs/protocols.md", 16),
        ("docs/clinic.md", 1),
        ("docs/detectors.md", 0),
        ("docs/inputs.md", 1),
        ("docs/leaderboards.md", 0),
        ("docs/own-data.md", 5),
        ("docs/predict.md", 0),
        ("docs/records.md", 1),
        ("docs/plugins/detector.md", 1),
        ("docs/plugins/embedder.md", 1),
        ("docs/plugins/dataset.md", 1),
    ],
)
def test_examples_run(readers_files, site, page, records):
    examples = EXAMPLES.findall((ROOT / page).read_text())
    assert examples
    for language, code in examples:
        if language == "python":
            exec(code, {"__name__": "__main__"})
            continue
        for command in commands(code):
            assert follow(command, site, cli)
    assert len(list(Path("results").glob("*"))) == records


def test_a_stranger_joins_the_suite_with_no_images_and_an_empty_cache(site, empty_cache):
    suite = Path("leaderboards/skin/pad-ufes-20")
    shutil.copytree(ROOT / suite, suite)
    [(_, code)] = EXAMPLES.findall((ROOT / "CONTRIBUTING.md").read_text())
    *_, ran, verified = (follow(command, site, cli_process) for command in commands(code))
    assert re.search(r"\d+\*? +snn-dinov2.* my-idea +published +\d+\.\d", ran)
    assert "Records verified: 6." in verified
    assert "my-idea" in (suite / "leaderboard.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            assert anchor in anchors(file)


def test_every_built_in_plugin_is_documented():
    for listing in osrbench.plugins():
        if listing.package == "osrbench":
            assert f"`{listing.name}`" in (ROOT / f"docs/{listing.kind}s.md").read_text()


@pytest.mark.parametrize("page", fill.PAGES)
def test_tables_follow_from_their_records(page):
    assert fill.filled(page) == (ROOT / page).read_text()


def test_the_example_plan_gives_the_records_that_its_page_counts():
    page = (ROOT / "docs/sweeps.md").read_text()
    Path("plan.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1])
    outcomes = osrbench.sweep("plan.toml", dry_run=True)
    assert not any(outcome.failures for outcome in outcomes)
    assert f"gives {sum(len(outcome.pending) for outcome in outcomes)} records" in page


@pytest.mark.parametrize("link", GUIDES.values())
def test_the_site_links_to_sections_that_exist(link):
    name, _, anchor = link.partition("#")
    assert anchor in ["", *anchors(ROOT / name)]
