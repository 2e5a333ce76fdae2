"""No split divides a patient, or the copies of a photo."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps

import osrbench
from osrbench import OsrbenchError
from osrbench.contracts.request import Request
from osrbench.protocols.data import arrange, load_manifests
from tests.support import Thumbnails, make_outputs, photo_table, quick_run

PATIENT = np.arange(400) // 8
EDITS = [
    lambda image: image.resize((48, 48)),
    ImageOps.mirror,
    lambda image: image.rotate(90),
    lambda image: ImageEnhance.Brightness(image).enhance(1.08),
]


def divide(dataset, task=None, **options):
    request = Request(dataset=dataset, **{"unknown": "none"} | options)
    return arrange(request, load_manifests(request), task)


def most_parts(task, owners):
    """In how many parts the samples of one owner lie, at most."""
    owners = np.asarray(owners)[task.table.index]
    return max(pd.Series(p[p != ""]).groupby(owners[p != ""]).nunique().max() for p in task.parts)


def save_with_copies(folder, labels, seed=0):
    random = np.random.default_rng(seed)
    for number, label in enumerate(labels):
        pixels = random.integers(30, 220, (8, 8, 3), dtype=np.uint8)
        image = Image.fromarray(pixels).resize((64, 64), Image.Resampling.BICUBIC)
        Path(folder, label).mkdir(parents=True, exist_ok=True)
        image.save(f"{folder}/{label}/{number}a.png")
        EDITS[number % len(EDITS)](image).save(f"{folder}/{label}/{number}b.jpg", quality=85)


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.sampled_from(["NHS Number", "anon_patient_id", "病历号", "x1"]))
def test_no_split_divides_a_patient_however_named_and_spelt(seed, name):
    random = np.random.default_rng(seed)
    patient = random.integers(1, 70, 400) * 1013
    spelt = [random.choice([f"{n}", f"{n}.0", f"{n:08}"]) for n in patient]
    lesion = [f"L{n}-{random.integers(3)}" for n in patient]
    columns = {"lesion_id": lesion, name: spelt}
    with pytest.raises(OsrbenchError, match=f"--group-by {name.lower().replace(' ', '_')},"):
        divide(make_outputs(**columns))
    for path, group_by in (
        (make_outputs("a.npz", **columns), name),
        (make_outputs("b.npz", **columns), "lesion_id"),
        (make_outputs("c.npz", groups=lesion, **columns), None),
    ):
        task = divide(path, group_by=group_by, folds=5, split_seed=seed).task
        assert most_parts(task, patient) == 1
        assert task.table.group.nunique() == len(set(patient))


def test_a_hospital_does_not_overrule_the_patient():
    path = make_outputs(patient_id=PATIENT, klinik=[f"H{100 + n // 5}" for n in PATIENT])
    assert divide(path, group_by="patient_id").task.table.group.nunique() == 50


def test_a_column_that_would_join_everything_is_named_and_can_be_ignored():
    path = make_outputs(groups=PATIENT, plate=[f"W{n % 23}" for n in range(400)])
    with pytest.raises(OsrbenchError, match=r"Keeping plate whole joins most.*ignore=plate"):
        divide(path)
    assert divide(f"{path}:ignore=plate").task.table.group.nunique() == 50


def test_patients_as_folders_are_asked_about_in_folders_and_tables(photos):
    for file in sorted(photos.rglob("*.png")):
        (patient := file.parent / f"P{int(file.stem) // 3}").mkdir(exist_ok=True)
        file.rename(patient / file.name)
    table = photo_table(photos)
    table.assign(label=table.path.str.split("/").str[1]).to_csv("t.csv", index=False)
    for dataset, column in ((photos, "subfolder"), ("t.csv", "folder_2")):
        with pytest.raises(OsrbenchError, match=f"--group-by {column},"):
            divide(dataset)
        data = divide(dataset, group_by=column)
        assert most_parts(data.task, data.manifest.table.id.str.split("/").str[1]) == 1


@settings(max_examples=5)
@given(st.integers(0, 10**6))
def test_the_order_of_rows_and_columns_changes_nothing(seed):
    def task(rows, names):
        np.savez("o.npz", **{name: arrays[name][rows] for name in names})
        return divide("o.npz", folds=5).task.hash

    random = np.random.default_rng(seed)
    arrays = dict(np.load(make_outputs(ids=np.arange(400), groups=np.arange(400) // 2)))
    arrays |= {"akte": PATIENT + 7000, "age": random.integers(20, 90, 400)}
    assert task(random.permutation(400), random.permutation([*arrays])) == task(..., arrays)


def test_a_far_set_keeps_its_patients_together_unasked():
    far = {"embeddings": np.arange(3200.0).reshape(400, 8), "labels": np.full(400, "noise")}
    ids = [f"{n:05}" if row % 2 else f"{n}.0" for row, n in enumerate(PATIENT)]
    make_outputs("far.npz", akte=["NA"] * 8 + ids[8:], **far)
    assert divide(make_outputs(), far="far.npz").task.far["far.npz"].group.nunique() == 49 + 8
    make_outputs("far.npz", **far | {"labels": np.full(400, "2.0")})
    with pytest.raises(OsrbenchError, match="both known and"):
        divide(make_outputs(), far="far.npz")


def test_a_stray_known_sample_is_left_out_of_a_large_far_set():
    points = np.arange(16000, dtype=np.float32).reshape(2000, 8)
    points[0] = np.load(make_outputs())["embeddings"][0]
    make_outputs("far.npz", embeddings=points, labels=np.full(2000, "noise"))
    data = divide("outputs.npz", far="far.npz")
    assert sorted(data.task.far["far.npz"].index) == [*range(1, 2000)]
    assert "were left out" in data.notes[-1]


def test_a_boards_split_may_not_divide_the_groups_of_a_copy():
    task = divide(make_outputs(groups=np.arange(400) // 8)).task
    assert divide(make_outputs(groups=np.arange(400) // 4), task).task.hash == task.hash
    with pytest.raises(OsrbenchError, match="board's split divides"):
        divide(make_outputs(groups=np.arange(400) // 16), task)


def test_with_random_labels_and_near_copies_top_1_is_at_chance():
    save_with_copies("photos", np.random.default_rng(0).choice(list("abcd"), 160))
    options = {
        "detector": "knn-probability:k=1",
        "unknown": "none",
        "folds": 5,
        "embedder": Thumbnails,
    }
    record = quick_run("photos", **options)
    scores = osrbench.load_scores(record)
    assert set(scores.groupby(["fold", "part", scores.id.str[:-5]]).size()) == {2}
    assert record.metrics["top1"].value < 0.35
    assert quick_run("photos:near_copies=false", **options).metrics["top1"].value > 0.45


def test_near_copies_are_found_in_given_splits_far_sets_and_checks():
    save_with_copies("photos", list("ab") * 8)
    assert len(osrbench.check_data("photos").duplicates) == 16
    save_with_copies("other", ["c"] * 6, seed=1)
    assert divide("photos", far="other").task.far["other"].group.nunique() == 6
    ImageOps.flip(Image.open("photos/a/0a.png")).resize((50, 50)).save("other/c/new.jpg")
    with pytest.raises(OsrbenchError, match="shares 1 images"):
        divide("photos", far="other")
    for part, others in (("train", "*.jpg"), ("test", "*.png")):
        shutil.copytree("photos", f"parts/{part}", ignore=shutil.ignore_patterns(others))
    with pytest.raises(OsrbenchError, match="leaks: 16 groups"):
        divide("parts")
    assert "leaks: 16 images" in osrbench.check_data("parts").problems[0]


def test_classes_are_named_in_any_spelling_and_none_may_be_one():
    path = make_outputs(labels=np.resize(["None", "1", "Mel", "a", "b"], 400))
    task = divide(path, unknown=["NONE", "1.0"], exclude="mel ").task
    assert (task.unknown, task.classes) == (["1", "None"], ["a", "b"])
    assert len(divide(path, unknown="").task.classes) == 5
    with pytest.raises(OsrbenchError, match="none is ambiguous"):
        divide(path, unknown="none")
