import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import osrbench
from osrbench import OsrbenchError
from osrbench.datasets.loading import load_manifest
from osrbench.datasets.logits import better_order
from tests.support import blobs, make_outputs

POINTS, LABELS = blobs()
SPLIT = np.where(LABELS == 3, "test", np.repeat(["train", "train", "validation", "test"], 100))
HEAD = {"head_weight": np.eye(3, 8), "head_bias": np.zeros(3)}


def run(detector="msp", unknown="3", **arrays):
    [record] = osrbench.run(make_outputs(**arrays), detector, unknown=unknown)
    return record


def test_embeddings_alone_get_a_split_a_probe_and_a_caution():
    record = run()
    assert (record.embedder.family, record.embedder.linear_probe) == ("precomputed", True)
    assert record.metrics["top1"].value > 0.9
    assert "never trained on these rows" in record.notes[-1]


def test_the_users_split_and_logits_are_what_is_scored():
    record = run("max-logit", logits=POINTS[:, :3], split=SPLIT)
    scores = osrbench.load_scores(record)
    rows = scores.id.astype(int)
    assert (scores.part == SPLIT[rows]).all()
    assert len(scores) == (SPLIT != "train").sum()
    np.testing.assert_array_equal(scores.score, -POINTS[rows, :3].max(1))
    assert not record.embedder.linear_probe


@pytest.mark.parametrize("outputs", [{"logits": POINTS[:, :3]}, HEAD])
def test_columns_follow_numeric_labels_in_numeric_order(outputs):
    usual = run(split=SPLIT, **outputs).metrics["top1"]
    assert usual.value > 0.9
    assert run(unknown="11", labels=LABELS + 8.0, split=SPLIT, **outputs).metrics["top1"] == usual


@pytest.mark.parametrize("order", [[1, 0, 2], [2, 0, 1]])
def test_classes_give_the_order_of_the_columns_in_far_sets_too(order):
    def scores(order, far_order):
        far = {"labels": np.full(400, "noise"), "logits": POINTS[:, far_order]}
        make_outputs("far.npz", embeddings=POINTS + 50, classes=far_order, **far)
        path = make_outputs(logits=POINTS[:, order], classes=np.array(order, float), split=SPLIT)
        [record] = osrbench.run(path, "msp", unknown="3", far="far.npz", overwrite=True)
        return record.scores_hash

    assert scores(order, order[::-1]) == scores([0, 1, 2], [0, 1, 2])


@given(st.integers(0, 10**6), st.integers(2, 40), st.sampled_from([0, 0.5, 2, 6]))
def test_only_a_wrong_order_of_columns_is_doubted(seed, count, strength):
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(count), random.choice([30, 300], count))
    logits = strength * np.eye(count)[labels] + random.normal(size=(len(labels), count))
    logits += np.log(np.bincount(labels))
    assert better_order(logits, labels) is None
    order, pair = np.arange(count), random.choice(count, 2, replace=False)
    order[pair] = pair[::-1]
    if strength == 6:
        assert better_order(logits[:, order], labels).tolist() == order.tolist()


def test_a_split_is_used_under_any_name():
    assert run(Splits=SPLIT).task == run(split=SPLIT).task


def test_spaces_make_no_second_class_and_bytes_may_be_latin_1():
    labels = np.array([b"n\xe6vus", b"a", b"mel", b"mel "])[LABELS]
    assert run(unknown="MEL", labels=labels).task.classes == ["a", "nævus"]


@pytest.mark.parametrize(
    "folders",
    [
        ["/home/alice/data/"],
        ["C:\\Users\\alice\\data\\"],
        ["/Users/alice/a/", "/Users/bob/a/"],
        ["/home/alice/", "/data/", "D:\\Users\\bob\\", ""],
        ["file:///home/alice/", "~bob/", "../../home/alice/x/", "\\\\server\\users\\bob\\"],
    ],
)
def test_no_home_folder_reaches_the_ids(folders):
    ids = [f"{folders[n % len(folders)]}{n}.png" for n in range(400)]
    found = load_manifest(make_outputs(ids=ids)).table.id
    assert not found.str.contains("alice|bob").any()
    assert found.str.split("/").str[-1].tolist() == [f"{n}.png" for n in range(400)]


@pytest.mark.parametrize("shape", [(10**9, 8), (10**15, 512), (10**30, 1)])
def test_a_header_that_claims_too_much_is_refused(shape):
    with zipfile.ZipFile("big.npz", "w") as file, file.open("embeddings.npy", "w") as array:
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(array, header)
    with pytest.raises(OsrbenchError, match="Cannot read"):
        load_manifest("big.npz")


def test_changed_logits_are_a_new_request():
    assert len({run(logits=POINTS[:, :3] * n, split=SPLIT).scores_hash for n in (1, 2)}) == 2


def test_another_file_serves_as_a_far_set():
    make_outputs(
        "far.npz", embeddings=POINTS + 50, labels=np.full(400, "noise"), logits=0 * POINTS[:, :3]
    )
    [record] = osrbench.run(
        make_outputs(split=SPLIT, **HEAD), "knn-radius", unknown="3", far="far.npz"
    )
    assert record.metrics["far.far.npz.ncs"].value == 1


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"logits": POINTS[:, :3]}, "validation rows"),
        (
            {"logits": POINTS[:, :3], "split": np.where(SPLIT == "validation", "train", SPLIT)},
            "validation rows",
        ),
        (
            {"logits": POINTS[:, :4], "split": np.resize(["train", "val", "test"], 400)},
            "3 among its training rows",
        ),
        ({"split": np.where(SPLIT == "validation", "train", SPLIT)}, "validation rows"),
        (
            {
                "split": np.where(
                    LABELS == 3,
                    np.resize(["val", "test", "test"], 400),
                    np.resize(["train"] * 2 + ["test"], 400),
                )
            },
            "validation rows",
        ),
        ({"logits": POINTS[:, [1, 0, 2]], "split": SPLIT}, "better in the order 1, 0, 2"),
        ({"head_weight": np.eye(3, 8)[[1, 2, 0]], "split": SPLIT}, "better in the order 1, 2, 0"),
        ({"logits": POINTS[:, :3], "split": SPLIT, "classes": [0, 1, 3]}, "must name each class"),
        ({"labels": np.array(["mel", "Mel ", "a", "3"])[LABELS]}, "differs only in case"),
        ({"test_idx": np.arange(80)}, "split of its own in test_idx"),
        ({"is_train": SPLIT == "train"}, "split of its own in is_train"),
        ({"dossier": (np.arange(400) // 5)[:, None]}, "--group-by dossier"),
        ({"groups": np.where(LABELS, np.arange(400), np.nan)}, "No group is given"),
        ({"logits": POINTS[:, :2], "split": SPLIT}, "one column for each"),
        ({"logits": POINTS[:, :3], "split": SPLIT, "detector": "react"}, "react needs head_bias"),
        (
            {"embeddings": np.where(np.arange(400)[:, None] == 7, np.nan, POINTS)},
            "NaN or infinite in rows 7",
        ),
        ({"labels": LABELS[:5]}, r"labels has shape \(5,\)"),
        ({"labels": LABELS.astype(object)}, "dtype=str"),
        ({"ids": np.zeros(400)}, "more than once"),
        ({"patient_id": np.arange(400)}, "--group-by patient_id"),
    ],
)
def test_leaky_or_malformed_outputs_are_refused(arrays, message):
    with pytest.raises(OsrbenchError, match=message):
        run(**arrays)
