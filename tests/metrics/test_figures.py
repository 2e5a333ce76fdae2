import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn import metrics as sk

import osrbench
from osrbench.metrics import bootstrap, draws, tally
from osrbench.metrics.columns import Columns
from osrbench.metrics.confusion import confusion


def table(known, unknown, labels="a", predicted=None, validation=range(40)):
    def rows(scores, part, name, label, guess):
        columns = {"part": part, "set": name, "label": label, "predicted": guess}
        return pd.DataFrame({"score": np.array(scores, float), **columns, "second": "b"})

    parts = [
        rows(validation, "validation", "known", "a", "a"),
        rows(known, "test", "known", labels, labels if predicted is None else predicted),
        rows(unknown, "test", "near", "z", "a"),
    ]
    whole = pd.concat(parts, ignore_index=True)
    return whole.assign(fold=0, third="c", group=whole.index)


def values(scores, **options):
    return {k: v[0] for k, v in bootstrap.replicates(scores, rounds=0, **options).items()}


def reference(scores):
    """Every metric, slowly, from its definition."""
    validation = np.sort(scores[scores.part == "validation"].score)
    rank = min(-(-(len(validation) + 1) * 95 // 100), len(validation))
    threshold = validation[rank - 1]
    test = scores[scores.part == "test"]
    known, unknown = test[test.set == "known"], test[test.set == "near"]
    by_class = [rows.score.to_numpy() for _, rows in known.groupby("label")]
    k, u = known.score.to_numpy(), unknown.score.to_numpy()
    right = (known.label == known.predicted).to_numpy()
    truth, both = np.r_[np.zeros(len(k)), np.ones(len(u))], np.r_[k, u]
    fpr, tpr, _ = sk.roc_curve(truth, both, drop_intermediate=False)
    classes = sorted(set(known.label))

    def mn(limit):
        return np.mean([(each > limit).mean() for each in by_class])

    result = {
        "top1": sk.accuracy_score(known.label, known.predicted),
        "top3": np.mean([r.label in (r.predicted, r.second, r.third) for r in known.itertuples()]),
        "balanced_accuracy": sk.recall_score(
            known.label, known.predicted, labels=classes, average="macro"
        ),
        "reject_rate": (k > threshold).mean(),
        "mn": mn(threshold),
        "near.accuracy": np.r_[right & (k <= threshold), u > threshold].mean(),
        "near.ncs": (u > threshold).mean(),
        "near.ncs_at_mn5": max((u > t).mean() for t in both if mn(t) <= 0.05 + 1e-12),
        "near.auroc": sk.roc_auc_score(truth, both),
        "near.aupr": sk.average_precision_score(truth, both),
        "near.fpr_at_95_caught": fpr[tpr >= 0.95].min(),
        "near.fnr_at_95_kept": 1 - tpr[fpr <= 0.05 + 1e-12].max(),
        "near.oscr": (right[:, None] * (np.sign(u - k[:, None]) + 1) / 2).mean(),
    }
    for c in classes:
        result[f"sensitivity.{c}"] = (known.predicted[known.label == c] == c).mean()
        result[f"specificity.{c}"] = (known.predicted[known.label != c] != c).mean()
    return result


def random_table(seed, levels=12):
    random = np.random.default_rng(seed)
    count = random.integers(20, 90)
    labels = random.choice(list("abcde"), count)
    predicted = np.where(random.random(count) < 0.7, labels, random.choice(list("abcde"), count))
    known, unknown = random.integers(levels, size=count), random.integers(2, levels + 3, size=40)
    return table(known, unknown, labels, predicted, random.integers(levels, size=45))


@given(st.integers(0, 10**6), st.sampled_from([2, 12, 10**6]))
def test_every_metric_matches_its_definition(seed, levels):
    scores = random_table(seed, levels)
    expected, found = reference(scores), values(scores)
    assert {key: found[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("family", [None, "shared"])
def test_a_round_equals_the_metrics_of_its_resampled_groups(family):
    scores = random_table(1)
    scores["group"] //= 3
    rounds = bootstrap.replicates(scores, rounds=8, family=family)
    [weights] = draws.weights(Columns(scores).groups[1], family, 8, 9)
    for number, counts in enumerate(weights.T):
        expected = reference(scores.loc[scores.index.repeat(counts[scores.group].astype(int))])
        assert {key: rounds[key][number] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        (table(range(1, 21), [0.5] + [30] * 9), {"fpr_at_95_caught": 1, "fnr_at_95_kept": 0.1}),
        (table([1] * 90, [1] * 10), {"auroc": 0.5, "aupr": 0.1, "oscr": 0.5, "ncs_at_mn5": 0}),
        (table([0.1, 0.2], [0.8, 0.9]), {"oscr": 1}),
        (table([0.1, 0.2], [0.8, 0.9], predicted=["a", "b"]), {"oscr": 0.5}),
    ],
)
def test_values_worked_out_on_paper(scores, expected):
    found = osrbench.evaluate(scores)
    assert {key: found[f"near.{key}"]["value"] for key in expected} == pytest.approx(expected)


def test_the_ncs_interval_covers_the_truth():
    random, covered = np.random.default_rng(0), []
    truth = norm.sf(norm.ppf(0.95), loc=1.3)
    for _ in range(150):
        scores = table([0], random.normal(1.3, size=190), validation=random.normal(size=250))
        drawn = bootstrap.replicates(scores, rounds=300, keys=["near.ncs"])["near.ncs"][1:]
        low, high = np.nanquantile(drawn, [0.025, 0.975])
        covered.append(low <= truth <= high)
    assert np.mean(covered) >= 0.9


def test_a_perfect_figure_still_has_an_interval():
    top1 = osrbench.evaluate(table(range(10), [50] * 5))["top1"]
    assert top1 == pytest.approx({"value": 1, "low": 0.6915, "high": 1}, abs=1e-4)


def test_repeating_samples_within_their_groups_does_not_narrow_an_interval():
    scores = random_table(2)
    repeated = osrbench.evaluate(pd.concat([scores] * 4, ignore_index=True))
    assert repeated["top1"] == pytest.approx(osrbench.evaluate(scores)["top1"])


def test_folds_are_averaged_and_resampled_jointly():
    first, second = random_table(3), random_table(4)
    both = values(pd.concat([first, second.assign(fold=1)]))
    assert both["near.auroc"] == pytest.approx(
        (values(first)["near.auroc"] + values(second)["near.auroc"]) / 2
    )
    twice = osrbench.evaluate(pd.concat([first, first.assign(fold=1)]))
    assert twice["near.ncs"] == pytest.approx(osrbench.evaluate(first)["near.ncs"])


def test_a_far_set_moves_no_other_figure():
    scores = random_table(5)
    alone = osrbench.evaluate(scores)
    joined = osrbench.evaluate(pd.concat([scores, scores[scores.set == "near"].assign(set="a.b")]))
    assert {key: joined[key] for key in alone} == alone
    assert joined["far.a.b.auroc"]["value"] == alone["near.auroc"]["value"]


def test_a_fixed_threshold_is_not_calibrated():
    assert values(table([1, 2, 3, 4], [2, 9]), fixed=[2.0])["reject_rate"] == 0.5


def test_ncs_can_be_read_at_another_mn():
    found = osrbench.evaluate(table(range(40), [36.5, 37.5, 38.5, 39.5]), mn=0.025)
    assert found["near.ncs_at_mn2_5"]["value"] == 0.5


def test_nan_scores_are_refused():
    with pytest.raises(osrbench.OsrbenchError, match="NaN"):
        osrbench.evaluate(table([1, np.nan], [2]))


def test_confusion_has_new_as_row_and_column():
    scores = table([1, 2, 9], [1, 9, 9], ["a", "b", "b"], ["a", "a", "b"])
    found = confusion(scores.assign(rejected=scores.score > 5), ["a", "b"])
    assert found == {"known": {"a": [1, 0, 0], "b": [1, 0, 1]}, "new": {"near": [1, 0, 2]}}


@pytest.mark.parametrize(
    ("count", "rate", "rank"), [(19, 0.05, 19), (39, 0.05, 38), (100, 0.05, 96), (9, 0.7, 3)]
)
def test_the_threshold_has_the_conformal_rank(count, rate, rank):
    assert osrbench.calibrate(np.arange(count, 0, -1), rate) == rank


def test_too_few_validation_samples_are_refused():
    with pytest.raises(osrbench.OsrbenchError, match="needs 19 validation samples"):
        osrbench.calibrate(np.arange(18))


@pytest.mark.parametrize("family", [None, "shared"])
def test_rounds_depend_neither_on_the_chunks_nor_on_the_metrics_asked_for(monkeypatch, family):
    scores = random_table(6)
    whole = bootstrap.replicates(scores, rounds=20, family=family)
    monkeypatch.setattr(bootstrap, "CELLS", 3 * len(scores))
    for keys in (None, ["near.ncs_at_mn5"], ["specificity.b", "top3"]):
        found = bootstrap.replicates(scores, rounds=20, keys=keys, family=family)
        assert list(found) == (keys or list(whole))
        np.testing.assert_allclose([*found.values()], [whole[key] for key in found], atol=1e-11)


def test_a_group_has_the_same_weights_in_every_task_of_its_family():
    def weights(groups, far, family="skin"):
        sources = (("", np.array(groups).tobytes()), ("faces", np.array(far).tobytes()))
        return next(draws.weights(sources, family, 4000, 5000))[:-1, 1:]

    first, second = weights([1, 5, 9], [10, 12]), weights([0, 5], [70, 72])
    assert (first[[1, 3, 4]] == second[1:]).all()
    assert (first[1] != weights([1, 5, 9], [10, 12], "digits")[1]).any()
    assert first.mean(1) == pytest.approx(1, abs=0.06)
    assert np.cov(first) == pytest.approx(np.eye(5), abs=0.1)


@pytest.mark.parametrize("count", [0, 1, 15, 16, 40_000])
def test_running_totals_are_sums_past_16_bits_too(count):
    random = np.random.default_rng(count)
    weights = np.r_[random.integers(0, 9, (50, 3)), [[0, 0, 0]]].astype(np.int16)
    groups = random.integers(50, size=count)
    expected = np.r_[[[0, 0, 0]], weights[groups].cumsum(0)]
    running = tally.Running(weights, np.rec.fromarrays([groups, groups], names="group,label"))
    np.testing.assert_array_equal(running.rows(np.arange(count + 1)), expected)


def test_intervals_are_quantiles_of_the_rounds_that_define_them():
    values = np.random.default_rng(0).random(300)
    values[5::7] = np.nan
    found = bootstrap.interval(values)
    assert [found["low"], found["high"]] == pytest.approx(
        np.nanquantile(values[1:], [0.025, 0.975])
    )


def test_a_perfect_class_rests_on_its_own_groups_or_on_those_of_the_others():
    scores = table(range(6), [50] * 5, list("aaabbc")).replace({"group": {41: 40, 43: 42}})
    found = osrbench.evaluate(scores)
    for key, groups in {"sensitivity.a": 2, "specificity.a": 3, "specificity.c": 3}.items():
        assert found[key]["low"] == pytest.approx(0.025 ** (1 / groups))


def test_mn_is_right_where_the_most_novel_samples_are_all_of_a_common_class():
    scores = table(range(200), range(120, 200), list("bcdefghijk") + ["a"] * 190)
    expected, found = reference(scores), values(scores)
    assert {key: found[key] for key in expected} == pytest.approx(expected)
