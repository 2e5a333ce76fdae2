import os
import shutil
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import osrbench
from osrbench import OsrbenchError
from osrbench.datasets.columns import holds_ids
from osrbench.datasets.grouping import undecided
from osrbench.datasets.loading import load_manifest
from tests.datasets.workbooks import write_workbook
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


def listing(dataset):
    return sorted((s.image.name, s.label, s.split) for s in load_manifest(dataset).samples)


def test_other_formats_and_column_names_are_the_same_data(photos):
    table = photo_table(photos).assign(age=np.arange(240) % 70 + 18, sex="f", date="2024-01-02")
    usual = table.rename(columns={"path": "Filename", "label": "Class"})
    usual.assign(site="Bras é").to_csv("a.csv", index=False, encoding="cp1252")
    write_workbook("b.xlsx", Data=[[*usual], *usual.to_numpy().tolist()])
    table.rename(columns={"path": "Bild", "label": "Art"}).to_csv("c.csv", encoding="utf-16")
    specs = ("a.csv", "b.xlsx", "c.csv:path=Bild,label=Art", photos)
    assert len({load_manifest(spec).fingerprint for spec in specs}) == 1
    assert not undecided(load_manifest("a.csv"))
    with pytest.raises(OsrbenchError, match=r"c\.csv:path=COLUMN,label=COLUMN"):
        load_manifest("c.csv")
    usual.assign(dx="a").to_csv("d.csv")
    with pytest.raises(OsrbenchError, match="label could be in class, dx"):
        load_manifest("d.csv")


def test_images_are_found_by_their_stem(photos):
    pd.DataFrame({"image_id": range(60), "dx": "a"}).to_csv("t.csv", index=False)
    with pytest.raises(OsrbenchError, match="images=FOLDER"):
        load_manifest("t.csv")
    assert [*load_manifest(f"t.csv:images={photos}/red").table.id] == [
        f"{n}.png" for n in range(60)
    ]
    with pytest.raises(OsrbenchError, match="have one name"):
        load_manifest("t.csv:images=photos")


def test_what_looks_like_a_split_is_used_or_asked_about(photos):
    def parts(options="", **columns):
        photo_table(photos).assign(**columns).to_csv("t.csv", index=False)
        return [*load_manifest("t.csv" + options).table.split[:2]]

    words = ["Training", "test set"] * 120
    assert parts(Subset=words) == parts(Teil=words) == ["train", "test"]
    assert parts(":split=b", a=words, b=words[::-1]) == ["test", "train"]
    assert parts(":ignore=a", a=words) == parts(test_result=["+", "-"] * 120) == ["", ""]
    for columns in (
        {"fold": [0, 1] * 120},
        {"x": ["train", "dev"] * 120},
        {"a": words, "b": words[::-1]},
    ):
        with pytest.raises(OsrbenchError, match="seems to have a split of its own"):
            parts(**columns)


@pytest.mark.parametrize("layout", ["one-hot", "a table in each", "tables beside", "no table"])
def test_the_parts_of_an_export_never_become_classes(layout):
    expected = []
    for part, folder in (("train", "train"), ("validation", "valid"), ("test", "test_images")):
        table = pd.DataFrame({"filename": [f"{part}{n}.png" for n in range(4)], "class": [*"abab"]})
        Path("export", folder).mkdir(parents=True)
        for name, label in table.to_numpy():
            Image.new("RGB", (4, 4)).save(f"export/{folder}/{name}")
            expected.append((name, label, part))
        if layout == "one-hot":
            table = table[["filename"]].join(pd.get_dummies(table["class"], dtype=int))
        if layout != "no table":
            name = f"{part}.csv" if layout == "tables beside" else f"{folder}/_classes.csv"
            table.to_csv(f"export/{name}", index=False)
    Path("export/README.txt").write_text("An export")
    if layout == "no table":
        with pytest.raises(OsrbenchError, match="divided into parts, and gives no class"):
            listing("export")
    else:
        assert listing("export") == sorted(expected)


def test_a_table_beside_the_class_folders_is_heeded(photos):
    table = photo_table(photos)
    table.assign(path=table.path.str[7:], akte=table.index // 4).to_csv(photos / "list.csv")
    (photos / "other.csv").write_text('file\n"')
    assert undecided(load_manifest(photos)) == ["akte"]


def test_batches_of_files_and_coded_sites_are_no_ids():
    values = [f"images_{n % 12:03}" for n in range(2400)]
    assert not holds_ids("folder_1", values, ["a"] * 2400)
    assert not holds_ids("site_code", values[:60], ["a"] * 60)


def test_no_file_vanishes(photos):
    for number, name in enumerate(["scan", "scan.2024", "scan.dat"]):
        (photos / f"red/{number}.png").rename(photos / "red" / name)
    (photos / "red/scan.dcm").write_text("no image")
    found = osrbench.check_data(photos)
    assert found.counts["red"] == 60
    assert "red/scan.dcm" in found.notes[0]


def test_class_folders_follow_the_rules_for_labels(photos):
    (photos / "blue").rename(photos / "red ")
    assert set(load_manifest(photos).table.label) == {"red", "green", "grey"}
    (photos / "green").rename(photos / "Grey ")
    with pytest.raises(OsrbenchError, match="differs only in case"):
        load_manifest(photos)


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names of any bytes")
def test_latin_1_file_names_run(photos):
    (photos / "red").rename(photos / os.fsdecode(b"r\xf8d"))
    assert quick_run(photos).task.classes == ["blue", "green", "rød"]


def test_a_folder_with_a_datasets_name_is_ambiguous(photos):
    photos.rename("digits")
    with pytest.raises(OsrbenchError, match=r"ambiguous.*\./digits"):
        load_manifest("digits")
    assert [len(load_manifest(spec).samples) for spec in ("./digits", "digits:")] == [240, 1797]


@pytest.mark.parametrize("arguments", [["~nouser/x"], ["lfw", "~nouser/x"]])
def test_an_unknown_users_folder_is_merely_absent(arguments):
    with pytest.raises(OsrbenchError, match="~nouser/x"):
        osrbench.check_data(*arguments)


@pytest.mark.parametrize("column", ["patient_id", "akte"])
def test_a_breakdown_by_ids_records_only_numbers(photos, column):
    ids = [f"MRN{n // 4 * 7}" for n in range(240)]
    photo_table(photos).assign(**{column: ids}).to_csv("t.csv", index=False)
    scores = osrbench.load_scores(quick_run(f"t.csv:breakdown={column}", group_by=column))
    assert scores[f"attribute.{column}"].str.fullmatch(r"#\d+").all()
    assert scores[f"attribute.{column}"].nunique() == scores.group.nunique()
