"""What changes no prediction must change no detector's ranking."""

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import osrbench
from tests.plugins.detectors.cases import CACHED, QUICK, answers, headed, problem

SEEDED = {"mean-shift", QUICK["opengan"]}


def changed(parts, scale=1.0, weight=lambda w: w, bias=lambda b: b, labels=lambda y: y):
    return [
        headed(
            scale * part.features,
            weight(part.head_weight) / scale,
            bias(part.head_bias),
            labels(part.labels),
        )
        for part in parts
    ]


def assert_ranked_alike(name, parts, others):
    before, after = (answers(name, *each).scores for each in (parts, others))
    assert spearmanr(before, after).statistic > 0.999


@pytest.mark.parametrize("shift", [-50, 30])
@pytest.mark.parametrize("name", CACHED)
def test_a_constant_added_to_all_logits(name, shift):
    # OpenMax is defined by where the logits' zero lies, unless that is far from all of them.
    parts = changed(problem(abs(shift)), bias=lambda b: b + 9 * (name == "openmax"))
    assert_ranked_alike(name, parts, changed(parts, bias=lambda b: b + shift))


@pytest.mark.parametrize("scale", [2.0**-20, 2.0**20])
@pytest.mark.parametrize("name", sorted(set(CACHED) - {"pnml"}))
def test_the_unit_of_the_features(name, scale):
    """pNML is defined by the head's answer to features of unit length."""
    parts = problem(1)
    assert_ranked_alike(name, parts, changed(parts, scale))


@pytest.mark.parametrize("name", CACHED)
def test_the_order_of_classes(name):
    parts, order = problem(2), np.array([2, 0, 3, 1])
    places = np.r_[order.argsort(), 4]
    others = changed(parts, weight=lambda w: w[order], bias=lambda b: b[order], labels=places.take)
    before, after = answers(name, *parts), answers(name, *others)
    np.testing.assert_allclose(after.scores, before.scores, atol=1e-4 * np.ptp(before.scores))
    np.testing.assert_array_equal(order[after.ranking], before.ranking)


@pytest.mark.parametrize("name", sorted(set(CACHED) - SEEDED))
def test_the_order_of_training_rows_and_of_tied_features(name):
    parts = [headed(np.round(p.features), p.head_weight, p.head_bias, p.labels) for p in problem(3)]
    random = np.random.default_rng(3)
    order = random.permutation(12)
    others = [
        headed(p.features[:, order], p.head_weight[:, order], p.head_bias, p.labels) for p in parts
    ]
    others[0] = others[0].take(random.permutation(len(others[0])))
    if name == "knn-fusion":  # equally distant neighbours differ in their spacing
        name += ":density=0"
    if name == "knn-probability":  # and in their class, so take them all
        name += ":k=240"
    before, after = answers(name, *parts).scores, answers(name, *others).scores
    np.testing.assert_allclose(after, before, atol=1e-4 * np.ptp(before))


@pytest.mark.parametrize("confidence", [10, 100])
@pytest.mark.parametrize("name", sorted(set(CACHED) - {"knn-probability"}))
def test_confident_logits_and_distant_samples_do_not_tie(name, confidence):
    train, validation, test = changed(problem(4), weight=lambda w: confidence * w)
    far = headed(30 * test.features, test.head_weight, test.head_bias)
    for samples in (test, far):
        scores = answers(name, train, validation, samples).scores
        clipped = name in ("react", "vra") and samples is far
        assert clipped or len(np.unique(scores)) == len(scores)


@pytest.mark.parametrize("name", ["msp", "temperature-scaling", "entropy", "gen"])
def test_a_wider_margin_is_always_less_novel(name):
    margins = np.r_[np.arange(0.5, 60, 0.01), 100, 700, 800, 7000, 8000, 1e6]
    samples = osrbench.Features(margins[:, None], logits=margins[:, None] * [1, 0, -1])
    known = problem(classes=3)
    assert (np.diff(answers(name, *known[:2], samples).scores) < 0).all()


@pytest.mark.parametrize("name", ["vim", "nnguide", "openmax"])
def test_log_probabilities_serve_as_logits(name):
    parts = problem(5)
    logs = [p.replace(logits=p.logits - np.logaddexp.reduce(p.logits, 1)[:, None]) for p in parts]
    assert roc_auc_score(parts[2].labels == 4, answers(name, *logs).scores) > 0.7


@pytest.mark.parametrize("name", CACHED)
def test_the_last_bits_of_normalised_features_do_not_matter(name):
    """Another processor rounds otherwise. Normalising leaves a direction with rounding alone."""

    def normalised(part, noise):
        points = part.features - part.features.mean(1, keepdims=True)
        points = points * (1 + noise * np.random.default_rng(0).normal(size=points.shape))
        return headed(points, part.head_weight, part.head_bias, part.labels)

    before, after = (
        answers(name, *(normalised(part, noise) for part in problem(6))).scores
        for noise in (0, 1e-7)
    )
    np.testing.assert_allclose(after, before, atol=3e-4 * np.ptp(before))
