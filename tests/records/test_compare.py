import json

import numpy as np
import pytest

import osrbench
from osrbench import OsrbenchError
from tests.support import Thumbnails, cli, forge, make_board


def test_the_interval_is_that_of_a_slow_paired_bootstrap():
    _, pair = make_board(detectors=["knn-radius", "dbscan"], folds=1)
    first, second = (
        s[(s.part == "test") & (s.set != "strange")] for s in map(osrbench.load_scores, pair)
    )
    novel, random = (first.set == "near").to_numpy(), np.random.default_rng(0)

    def gap(rows):
        scores = (s.score.to_numpy()[rows] for s in (first, second))
        pairs = (np.sign(s[novel[rows], None] - s[~novel[rows]]) for s in scores)
        return np.subtract(*(signs.mean() / 2 for signs in pairs))

    gaps = [gap(random.integers(len(novel), size=len(novel))) for _ in range(400)]
    found = osrbench.compare(*pair)["near.auroc"]
    assert found.value == pytest.approx(gap(np.arange(len(novel))))
    expected = np.quantile(gaps, [0.025, 0.975])
    assert (found.low, found.high) == pytest.approx(expected, abs=0.15 * np.ptp(expected))
    assert found.high - found.low < found.first.high - found.first.low


def test_a_record_does_not_differ_from_itself_and_the_order_flips_the_sign():
    _, [first, second] = make_board(detectors=["knn-radius", "knn-probability"])
    assert {(d.value, d.low, d.high, d.sign) for d in osrbench.compare(first, first).values()} == {
        (0, 0, 0, 0)
    }
    back = osrbench.compare(second, first)
    for row in json.loads(cli("compare", first.folder, second.folder, "--json").stdout):
        assert (row["value"], row["low"]) == pytest.approx(
            (-back[row["metric"]].value, -back[row["metric"]].high)
        )
    assert "near.oscr" in cli("compare", first.folder, second.folder).stdout


def test_only_the_same_task_and_the_same_far_samples_are_compared(tmp_path):
    _, [record] = make_board()
    task = {"unknown": "grey", "folds": 2, "embedder": Thumbnails}
    [other_split] = osrbench.run("noisy", "knn-radius", split_seed=1, **task)
    with pytest.raises(OsrbenchError, match="different tasks"):
        osrbench.compare(record, other_split)
    (tmp_path / "strange/pink/0.png").unlink()
    [other_far] = osrbench.run("noisy", "knn-radius", far="strange", **task)
    assert {key.split(".")[0] for key in osrbench.compare(record, other_far)} & {"near", "far"} == {
        "near"
    }
    regrouped = forge(other_far, edit_scores=lambda s: s.assign(group=s.group // 2))
    with pytest.raises(OsrbenchError, match="different samples"):
        osrbench.compare(record, regrouped)
