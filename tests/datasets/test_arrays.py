import numpy as np
import pytest

import osrbench
from osrbench import OsrbenchError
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
