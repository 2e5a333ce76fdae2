import shutil
from pathlib import Path

import pytest
from PIL import Image

import osrbench
from osrbench.reports import drawing
from tests.support import ROOT, cli, make_outputs, photo_table, quick_run


@pytest.fixture
def record():
    return osrbench.run(make_outputs(), "knn-radius", unknown="3")[0]


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing is slow, and these tests are about where files go."""
    monkeypatch.setattr(drawing, "render", lambda *_: b"plot")


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("name", ["report.html", "plots/roc.pdf"])
def test_only_our_own_unedited_files_are_replaced(record, name):
    command = ("report", record.folder, "--plots", "plots")
    cli(*command)
    cli(*command)
    ours = Path(name).read_bytes()
    for theirs in (b"", b"<html>osrbench</html>", b"note" + ours):
        shutil.rmtree("plots")
        Path("plots").mkdir()
        Path("report.html").unlink(missing_ok=True)
        Path(name).write_bytes(theirs)
        assert name in cli(*command, status=1).stderr
        assert [p.read_bytes() for p in (*Path().glob("*.html"), *Path().glob("plots/*"))] == [
            theirs
        ]


def test_a_sealed_picture_still_opens(record):
    with Image.open(osrbench.plot(record, "roc.png")) as picture:
        assert picture.convert("L").getextrema() == (0, 255)


@pytest.mark.usefixtures("undrawn")
def test_nothing_is_written_in_a_record_or_in_any_dataset(record, photos):
    Path("link").symlink_to(photos / "red")
    before = set(Path().rglob("*"))
    for folder in (record.folder, photos, photos / "red", photos / "plots", Path("link")):
        cli("report", record.folder, "--out", folder / "r.html", status=1)
        cli("report", record.folder, "--plots", folder, "--format", "png", status=1)
        cli("plot", record.folder, "--out", folder / "r.png", status=1)
    assert set(Path().rglob("*")) == before


@pytest.mark.usefixtures("undrawn")
def test_the_records_own_images_are_found_in_any_layout(photos):
    (photos / "notes").mkdir()
    (photos / "notes/read-me.txt").touch()
    photo_table(photos).to_csv("t.csv", index=False)
    cli("plot", quick_run(photos).folder, "--out", photos / "notes/deep/r.png", status=1)
    record = quick_run("t.csv")
    cli("plot", record.folder, "--out", photos / "red/deep/r.png", status=1)
    cli("plot", record.folder, "--out", "r.png")


@pytest.mark.usefixtures("undrawn")
def test_a_public_datasets_folder_takes_no_plot(monkeypatch, tmp_path):
    monkeypatch.setenv("OSRBENCH_DATA", str(tmp_path))
    record = min(ROOT.glob("leaderboards/pad-ufes-20/records/*"))
    assert (
        "inside the dataset" in cli("plot", record, "--out", "pad-ufes-20/r.png", status=1).stderr
    )


@pytest.mark.usefixtures("undrawn")
def test_folders_of_figures_are_no_dataset(record, photos):
    shutil.copytree(photos / "red", "paper/figures")
    for folder in ("paper/figures", "plots/a", "plots/b", "plots/c", "~nouser/x"):
        cli("report", record.folder, "--plots", folder, "--format", "png")
        assert Path(folder, "roc.png").is_file()
