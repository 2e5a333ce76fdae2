import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import osrbench
from osrbench import OsrbenchError
from tests.support import Thumbnails, photo_table, quick_run


def test_a_folder_and_its_table_are_one_task(photos):
    photo_table(photos).to_csv("table.csv", index=False)
    folder, table = quick_run(photos), quick_run("table.csv")
    assert (folder.task, folder.scores_hash) == (table.task, table.scores_hash)
    assert "each sample is its own group" in folder.notes[0]


def test_what_operating_systems_leave_around_changes_nothing(photos):
    clean = quick_run(photos)
    for name in (".DS_Store", "red/._0.png", "red/Thumbs.db", "__MACOSX/red/0.png", ".git/a.png"):
        (photos / name).parent.mkdir(parents=True, exist_ok=True)
        (photos / name).write_text("junk")
    (photos / "red/loop").symlink_to(photos)
    assert quick_run(photos).name == clean.name


def test_windows_absolute_and_decomposed_paths_are_the_same_task(photos):
    (photos / "red/0.png").rename(photos / "red" / unicodedata.normalize("NFD", "é 皮.PNG"))
    table = photo_table(photos)
    table.loc[len(table)] = ["photos/red/é 皮.PNG", "red"]
    hashes = {quick_run(photos).task.hash}
    for paths in (table.path.str.replace("/", "\\"), f"{photos.parent}/" + table.path):
        table.assign(path=paths).to_csv("table.csv", index=False)
        hashes.add(quick_run("table.csv").task.hash)
    assert len(hashes) == 1


def test_identical_pixels_share_a_group_whatever_the_format(photos):
    for number in range(60):
        Image.open(photos / f"red/{number}.png").save(photos / f"red/{number}.bmp")
    record = quick_run(photos, folds=5)
    red = osrbench.load_scores(record).query("label == 'red'")
    assert set(red.groupby(["fold", "part", red.id.str[:-4]]).size()) == {2}
    assert "60 repeats" in record.notes[1]


@pytest.mark.parametrize("column", ["patient_id", "Patient ID", "subject", "LesionID"])
def test_a_patient_column_must_be_decided_on(photos, column):
    table = photo_table(photos)
    table.assign(**{column: [f"Ms {n // 2}" for n in table.index]}).to_csv("t.csv", index=False)
    with pytest.raises(OsrbenchError, match="--group-by none"):
        quick_run("t.csv")
    grouped = osrbench.load_scores(quick_run("t.csv", group_by=column))
    assert set(grouped.groupby("group").size()) == {2}
    assert grouped.group.dtype == np.int64
    assert osrbench.load_scores(quick_run("t.csv", group_by="none")).group.is_unique


def test_a_no_break_space_makes_no_second_class(photos):
    table = photo_table(photos)
    table.loc[table.label == "red", "label"] = ["dark red", "dark\xa0red"] * 30
    table.to_csv("t.csv", index=False)
    assert quick_run("t.csv").task.classes == ["blue", "dark red", "green"]


def test_other_columns_are_kept_only_when_named(photos):
    photo_table(photos).assign(site="arm", name="private").to_csv("t.csv", index=False)
    plain, named = (osrbench.load_scores(quick_run(d)) for d in ("t.csv", "t.csv:breakdown=Site"))
    assert set(named) - set(plain) == {"attribute.site"}
    assert "private" not in named.to_numpy()


def test_a_given_split_is_honoured_in_tables_and_folders(photos):
    table = photo_table(photos)
    table["split"] = np.resize(["Train", "train", "val", "test", "TEST"], 240)
    table.to_csv("t.csv", index=False)
    scores = osrbench.load_scores(quick_run("t.csv"))
    assert set("photos/" + scores.id[scores.part == "test"]) == set(
        table.path[table.split.str.lower() == "test"]
    )
    for row in table.itertuples():
        (target := Path("sorted", row.split.lower(), row.label)).mkdir(parents=True, exist_ok=True)
        shutil.copy(row.path, target)
    assert quick_run("sorted").task.counts == quick_run("t.csv").task.counts


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"group": ["a"] * 239 + [""]}, r"No group is given for .*t\.csv, row 241"),
        ({"split": ["train"] * 239 + ["holdout"]}, "row 241: the split is 'holdout'"),
        ({"label": ["red"] * 239 + ["Red"]}, "row 241: 'Red' differs only in case"),
        ({"path": "photos/red/0.png"}, "row 3: photos/red/0.png is also in .*row 2"),
        ({"group": np.arange(240) // 2, "split": ["train", "test"] * 120}, "leaks"),
    ],
)
def test_ambiguous_tables_are_refused(photos, columns, message):
    photo_table(photos).assign(**columns).to_csv("t.csv", index=False)
    with pytest.raises(OsrbenchError, match=message):
        quick_run("t.csv")


def test_all_problems_come_at_once_and_before_training(photos):
    (photos / "red/1.png").write_text("not a picture")
    (photos / "blue/2.png").write_bytes(b"")
    (photos / "rare").mkdir()
    Image.new("RGB", (9, 9)).save(photos / "rare/0.png")
    Path("file").touch()
    Thumbnails.calls.clear()
    with pytest.raises(OsrbenchError) as error:
        quick_run(photos, out="file/results")
    expected = ["Cannot write to file/results", "blue/2.png", "red/1.png", "'rare' is too small"]
    assert [text in found for text, found in zip(expected, error.value.problems, strict=True)] == [
        True
    ] * 4
    assert not Thumbnails.calls


def test_the_unknown_classes_must_be_chosen(photos):
    with pytest.raises(OsrbenchError, match="--unknown none"):
        quick_run(photos, unknown=None)
    assert quick_run(photos, unknown="none").task.classes == ["blue", "green", "grey", "red"]
