import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import brier_score_loss

import osrbench
from osrbench import OsrbenchError
from osrbench.metrics.bootstrap import replicates
from osrbench.metrics.probabilities import fit_calibration, kept_columns, probabilities, reliability
from osrbench.metrics.referral import referral_thresholds
from osrbench.records import protection, referrals
from tests.support import blobs, forge, make_outputs


def threshold(chance, member, rate=0.9, groups=None, caught=None):
    order = np.argsort(chance)
    chance, member = np.array(chance)[order], np.array(member)[order]
    groups = order if groups is None else np.array(groups)[order]
    caught = np.zeros(len(order), bool) if caught is None else np.array(caught)[order]
    once = np.ones((len(order), 1))
    return referral_thresholds(chance, member, groups, once, caught[member, None], rate)[0]


def run(**options):
    data = make_outputs(embeddings=blobs(spread=1.6)[0])
    [record] = osrbench.run(data, "knn-radius", **{"unknown": "3"} | options)
    return record


def test_the_threshold_is_the_conformal_quantile():
    chance = np.arange(1, 30) / 30
    assert threshold(chance, [True] * 29) == chance[2]
    assert threshold(chance[:28], [True] * 28) == chance[1]
    assert threshold(chance, [True] * 29, caught=np.arange(29) < 4) == chance[6]
    assert threshold(chance, [True] * 29, groups=np.arange(29) % 9) == chance[0]


def test_too_few_samples_give_the_most_cautious_threshold():
    assert threshold([0.001, 0.5, 0.9], [True] * 3, caught=[True] * 3) == 0.001
    # The others' probabilities add up to one more sample of the class.
    assert threshold([0.02] * 50 + [0.8, 0.9], [False] * 50 + [True] * 2) == 0.02


@pytest.mark.parametrize("count", [6, 9, 40])
def test_the_rate_is_met_on_average(count):
    random, met = np.random.default_rng(0), []
    member, odds = np.arange(250) < count, np.log(count / (250 - count))
    for _ in range(400):
        values = random.normal(size=250) + 2 * member
        limit = threshold(1 / (1 + np.exp(2 - 2 * values - odds)), member)
        met.append(np.mean(1 / (1 + np.exp(2 - 2 * random.normal(2, 1, 200) - odds)) >= limit))
    assert 0.89 < np.mean(met) < 0.95


def test_calibration_finds_the_true_probabilities():
    random = np.random.default_rng(0)
    truth = softmax(logits := 2 * random.normal(size=(8000, 4)), 1)
    labels = (random.random((8000, 1)) > truth.cumsum(1)).sum(1)
    for scale in (1e-3, 3, 1e4):
        warped = scale * (logits + np.array([2, 0, 0, -1]) + 100)
        found = probabilities(warped, fit_calibration(warped, labels))
        assert np.abs(found - truth).max() < 0.04
    expected = brier_score_loss(labels, found, scale_by_half=True)
    assert kept_columns(found, labels)["brier"].mean() == pytest.approx(expected, abs=5e-4)
    separable = probabilities(np.eye(3), fit_calibration(np.eye(3), np.arange(3)))
    assert separable.diagonal() == pytest.approx(0.75 + 0.25 / 3, abs=1e-4)


def test_a_records_figures_follow_from_its_rows():
    record = run(protect=["0+1=0.8", "3"], folds=2)
    scores = osrbench.load_scores(record)
    test = scores.assign(referred=referrals.referred(record, scores)).query("part == 'test'")
    assert record.metrics["referred"].value == pytest.approx(test["referred"].mean())
    for each in record.protections:
        rows = test[test["label"].isin(each.name.split("+"))]
        assert each.named + each.referred + each.missed == len(rows)
        assert each.missed == (~rows["referred"]).sum() > 0
        missed = record.metrics[f"missed.{each.name}"]
        assert missed.low < missed.value == pytest.approx(each.missed / len(rows))
    bins, ece = reliability(scores), record.metrics["ece"]
    gaps = (bins["confidence"] - bins["borne_out"]).abs()
    assert ece.low < ece.value == pytest.approx(np.average(gaps, weights=bins["count"]))
    assert "3 is held out" in " ".join(referrals.sentences(record))

    plain = run(folds=2)
    assert plain.folder != record.folder
    assert {key: record.metrics[key] for key in plain.metrics} == plain.metrics


def test_a_round_equals_the_table_with_its_groups_repeated(monkeypatch):
    scores = osrbench.load_scores(run(protect="0"))
    groups = np.unique(scores["group"])
    drawn = np.random.default_rng(0).poisson(1.2, len(groups))
    copies = scores.loc[scores.index.repeat(drawn[groups.searchsorted(scores["group"])])]
    expected = replicates(copies.assign(group=range(len(copies))).reset_index(), rounds=0)
    weights = np.r_[drawn, 0].astype(np.int16)[:, None]
    monkeypatch.setattr("osrbench.metrics.draws.weights", lambda *_: iter([weights]))
    found = replicates(scores, rounds=0)
    for key in ("missed.0", "named.0", "referred", "brier"):
        assert found[key] == pytest.approx(expected[key])


def test_edited_referrals_do_not_verify():
    def hide(fields):
        [each] = fields["protections"]
        each |= {"missed": 0, "referred": each["referred"] + each["missed"] + 1}

    with pytest.raises(OsrbenchError, match="referrals do not follow"):
        osrbench.verify(forge(run(protect="0"), hide).folder)


def test_a_board_keeps_the_probabilities_once(capsys):
    board = osrbench.new_board("board", make_outputs(), unknown="3")
    first, _ = osrbench.run(board=board, detector=["msp", "knn-radius"], protect="0")
    [shared] = Path("board/probabilities").iterdir()
    osrbench.verify(board)
    osrbench.verify(shutil.copytree(first.folder, Path("copied", first.name)))
    assert "unchecked" in capsys.readouterr().err
    pd.read_parquet(shared).assign(brier=0.0).to_parquet(shared)
    with pytest.raises(OsrbenchError, match="missing or changed"):
        osrbench.verify(board)
    shared.unlink()
    with pytest.raises(OsrbenchError, match="missing or changed"):
        osrbench.verify(board)


def test_what_protect_takes():
    def chosen(*texts):
        return protection.chosen(texts, ["MEL"], ["BCC", "HER2+", "MEL"], ["ACK"])

    assert chosen("MEL") is chosen("mel=0.90") is None
    assert chosen("none") == {}
    assert chosen("MEL+ACK+BCC=0.95", "HER2+") == {"ACK": 0.95, "BCC+MEL": 0.95, "HER2+": 0.9}
    for texts in (["MLE"], ["MEL=90"], ["MEL=nan"], ["MEL=1"], ["MEL", "MEL=0.8"], [""]):
        with pytest.raises(OsrbenchError, match="--protect"):
            chosen(*texts)
