import base64
import io
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import osrbench
from osrbench.reports import drawing, tables
from osrbench.reports.mistakes import mistakes
from osrbench.runner.planning import plan
from tests.support import Thumbnails, cli, make_outputs, photo_table, quick_run


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    monkeypatch.setattr(drawing, "render", lambda *_: b"plot")


@pytest.fixture
def record(photos):
    """Every fifth blue photo is labelled red, so some of the protected class are missed."""
    table = photo_table(photos).rename(columns={"label": "finding"})
    table.loc[table.index[table.finding == "blue"][::5], "finding"] = "red"
    table = table.assign(Age=np.resize(np.arange(20, 80), 240), remark="=1+1", score="-2")
    table.to_csv("t.csv", index=False)
    return quick_run("t.csv:label=finding", reject_rate=0.1, protect="red=0.5", folds=2)


def test_the_errors_are_those_of_the_matrix_with_the_users_columns_as_text(record):
    command = ("report", record.folder, "--dataset", "t.csv", "--errors", "e.csv")
    cli(*command)
    errors, matrix = pd.read_csv("e.csv"), record.confusion
    wrong = sum(
        sum(matrix.known[c]) - matrix.known[c][n] for n, c in enumerate(record.task.classes)
    )
    assert len(errors) == wrong + sum(matrix.new["near"][:-1])
    assert (errors.mistake == "missed protected").sum() == record.protections[0].missed > 0
    ages = pd.read_csv("t.csv").set_index("path").Age
    assert list(errors.age) == list(ages["photos/" + errors.id])
    assert ({*errors.remark}, {*errors.score_in_data}) == ({"'=1+1"}, {-2})
    cli(*command)
    Path("e.csv").write_text(annotated := Path("e.csv").read_text() + "seen\n")
    cli(*command, status=1)
    assert Path("e.csv").read_text() == annotated


def test_images_are_shown_only_when_asked_for_and_are_those_of_the_mistakes(record, photos):
    plain = osrbench.report(record, "r.html", dataset="t.csv", by="Age").read_text()
    assert "image/jpeg" not in plain
    assert "images of patients" not in plain
    assert all(text in plain for text in ("By age", "Reliability", "more and missed"))
    page = osrbench.report(record, "r.html", dataset="t.csv", images=True).read_text()
    assert "images of patients" in page
    shown = re.findall(r'jpeg;base64,([^"]+)">\s*<figcaption>(\w+).*?<small>(.*?)<', page)
    missed = shown[: record.protections[0].missed]
    assert {(label, name[:4]) for _, label, name in missed} == {("red", "blue")}
    for data, _, name in shown:
        with (
            Image.open(io.BytesIO(base64.b64decode(data))) as ours,
            Image.open(photos / name) as real,
        ):
            assert np.mean(ours, (0, 1)) == pytest.approx(np.mean(real, (0, 1)), abs=3)


def test_each_mistake_comes_with_its_nearest_training_images_of_its_own_fold(record):
    page = osrbench.report(record, "r.html", dataset="t.csv", images=True).read_text()
    options = {"dataset": "t.csv:label=finding", "unknown": "grey", "folds": 2}
    source = plan(options | {"embedder": Thumbnails}).source
    folds = (
        mistakes(record, osrbench.load_scores(record)).drop_duplicates("id").set_index("id").fold
    )
    cases = page.split("<figure>")[1:]
    for case in cases[: record.protections[0].missed]:
        name = re.search("<small>(.*?)<", case)[1]
        fold = source.features(folds[name])
        train, test = (source.task.rows(folds[name], part) for part in ("train", "test"))
        apart = fold.train.embeddings - fold.test.embeddings[test.id == name]
        expected = train.iloc[np.linalg.norm(apart, axis=1).argsort()[:3]]
        shown = re.findall(r'title="(.*?)".*?<small>(.*?)<', case)
        assert shown == list(zip(expected.id, expected.label, strict=True))
    assert page.count("Training image") == 3 * len(cases) > 0
    (record.folder / "neighbours.parquet").write_bytes(b"")
    assert (
        "neighbours.parquet is missing or changed" in cli("verify", record.folder, status=1).stderr
    )


def test_a_record_that_has_left_its_boards_neighbours_behind_says_so(photos):
    board = osrbench.new_board("board", photos, unknown="grey")
    records = osrbench.run(board=board, detector=["msp", "energy"], embedder=Thumbnails)
    assert len(list(Path("board/neighbours").iterdir())) == 1
    copy = shutil.copytree(records[0].folder, f"elsewhere/{records[0].name}")
    for folder, listed in ((records[0].folder, True), (copy, False)):
        page = osrbench.report(folder, "r.html", dataset=photos, images=True).read_text()
        assert ("Training image" in page, "does not list" in page) == (listed, not listed)


def test_other_data_than_the_records_is_refused(record, photos):
    def refusal(folder, *options):
        return cli("report", folder, *options, status=1).stderr

    assert "with --dataset" in refusal(record.folder, "--images")
    assert "Did you mean 'age'" in refusal(record.folder, "--dataset", "t.csv", "--by", "ages")
    Image.new("RGB", (9, 9)).save(photos / "red/0.png")
    assert "have changed" in refusal(record.folder, "--dataset", "t.csv", "--images")
    [arrays] = osrbench.run(make_outputs(), "knn-radius", unknown="3")
    assert "no images" in refusal(arrays.folder, "--dataset", "outputs.npz", "--images")
    assert not Path("report.html").exists()


@pytest.mark.parametrize(
    ("values", "rows"),
    [
        ([*range(1, 13), "", "old"], ["1 to 3", "4 to 6", "7 to 9", "10 to 12", "old", ""]),
        ([10, 9, "", 2], ["2", "9", "10", ""]),
        ([*[0] * 40, *range(1, 12)], ["0", "1 to 11"]),
    ],
)
def test_many_numbers_become_ranges_in_order(values, rows):
    binned, order = tables._binned(pd.Series([str(value) for value in values]))
    assert order == rows
    assert {*binned} == {*rows}


def test_the_terminal_says_what_became_of_a_protected_class():
    command = ("run", "--dataset", make_outputs(), "--unknown", "3", "--detector", "knn-radius")
    printed = cli(*command, "--protect", "1").stdout
    [record] = map(osrbench.load_record, Path("results").glob("*_knn-radius_*"))
    assert f"and missed {record.protections[0].missed}." in printed
    assert f"{100 * record.metrics['referred'].value:.1f} (" in printed.partition("Referrals")[2]
