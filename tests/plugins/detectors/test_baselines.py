import math
import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist, cosine, euclidean
from scipy.special import softmax
from scipy.stats import norm, weibull_min
from sklearn.cluster import DBSCAN, MeanShift
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from sklearn.svm import OneClassSVM

import osrbench
from osrbench_plugins.detectors.openmax import fit_weibull
from tests.support import blobs, detector, features


def logits(values, labels=None):
    return osrbench.Features(values, logits=values, labels=labels)


def fit(spec, train):
    fitted = detector(spec)
    fitted.fit(train)
    return fitted


def literal_openmax(train, labels, query, alpha):
    """Algorithms 1 and 2 of the paper, one sample and class at a time."""

    def distance(a, b):
        return euclidean(a, b) / 200 + cosine(a, b)

    kept = np.ones(len(query))
    for rank, label in enumerate(np.argsort(-query)[:alpha], 1):
        rows = [v for v, y in zip(train, labels, strict=True) if y == label == v.argmax()]
        mean = np.mean(rows, axis=0)
        tail = np.sort([distance(row, mean) for row in rows])[-20:]
        shape, _, scale = weibull_min.fit(tail - tail[0] + 1, floc=0)
        outlying = weibull_min.cdf(distance(query, mean) - tail[0] + 1, shape, scale=scale)
        kept[label] = 1 - (alpha + 1 - rank) / alpha * outlying
    powers = [math.exp(v) for v in (*(query * kept), sum(query * (1 - kept)))]
    return np.array(powers) / sum(powers)


@pytest.mark.parametrize("alpha", [2, 4])
def test_openmax_matches_a_literal_reference(alpha):
    train, labels = blobs(width=4)
    queries = blobs(12, width=4, spread=2, seed=1)[0]
    expected = np.array(
        [literal_openmax(train.astype(float), labels, q.astype(float), alpha) for q in queries]
    )
    ours = fit(f"openmax:alpha={alpha}", logits(train, labels))
    np.testing.assert_allclose(ours.classify(logits(queries)), expected[:, :-1], atol=1e-3)
    np.testing.assert_allclose(ours.score(logits(queries)), 1 - expected[:, :-1].max(1), atol=1e-3)
    other = fit(f"openmax:alpha={alpha},novelty=unknown", logits(train, labels))
    np.testing.assert_allclose(other.score(logits(queries)), expected[:, -1], atol=1e-3)


def test_the_weibull_fit_recovers_known_parameters():
    draws = weibull_min.rvs(3, scale=7, size=20_000, random_state=0)
    assert fit_weibull(draws) == pytest.approx((3, 7), rel=0.02)


def test_openmax_with_a_tiny_a_constant_and_a_never_predicted_class():
    train = [[5, 0, 0], [6, 1, 0], *[[0, 5, 0]] * 9, [4, 0, 1], [0, 4, 2]]
    ours = fit("openmax", logits(np.array(train), np.array([0, 0, *[1] * 9, 2, 2])))
    assert np.isfinite(ours.score(logits(np.array([*train, [0, 0, 0], [0, 0, 9]])))).all()


def test_dbscan_scores_distance_to_scikit_learns_core_points():
    (points, labels), (queries, _) = blobs(), blobs(50, seed=1)
    ours = fit("dbscan:eps=2", features(points, labels))
    theirs = DBSCAN(eps=2, min_samples=4).fit(points)
    np.testing.assert_allclose(
        ours.score(features(queries)), cdist(queries, theirs.components_).min(1)
    )
    np.testing.assert_array_equal(ours.score(features(points)) > 2, theirs.labels_ == -1)
    assert fit("dbscan", features(points, labels)).chosen["core_points"] == 360


def test_dbscan_on_20000_nearly_equal_embeddings_stays_small():
    points = 1 + 1e-5 * np.random.default_rng(0).normal(size=(20_000, 32))
    tracemalloc.start()
    ours = fit("dbscan:eps=0.5", features(points, np.arange(20_000) % 2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ours.chosen["core_points"] == 20_000
    assert peak < 300e6


def test_mean_shift_finds_scikit_learns_modes():
    (points, labels), (queries, _) = blobs(120, spread=0.3), blobs(50, seed=1)
    modes = MeanShift(bandwidth=1.5).fit(points).cluster_centers_
    ours = fit("mean-shift:bandwidth=1.5", features(points, labels))
    np.testing.assert_allclose(
        ours.score(features(queries)), cdist(queries, modes).min(1), atol=0.02
    )
    assert ours.chosen["modes"] == 4


def test_the_one_class_svm_is_scikit_learns_for_each_class():
    (points, labels), (queries, _) = blobs(), blobs(50, seed=1)
    gamma = 1 / np.mean([points[labels == c].var(0).sum() for c in range(4)])
    svms = [OneClassSVM(gamma=gamma, tol=1e-7).fit(points[labels == c]) for c in range(4)]
    expected = np.min([np.log(svm.offset_ / svm.score_samples(queries)) for svm in svms], 0)
    ours = fit("one-class-svm", features(points, labels))
    np.testing.assert_allclose(ours.score(features(queries)), expected, atol=1e-4)
    assert fit("one-class-svm:max_rows=9", features(points, labels)).chosen["rows"] == 36


def test_the_one_class_svm_finds_an_unknown_between_the_classes():
    train, test = blobs(spread=0.3), blobs(spread=0.3, seed=1)[0]
    ours = fit("one-class-svm", features(*train))
    between = test - 3 * np.eye(4, 8)[train[1]] + train[0].mean(0)
    assert ours.score(features(between)).min() > ours.score(features(test)).mean()


@pytest.mark.parametrize("temperature", [0.02, 0.5, 3, 200])
def test_temperature_scaling_finds_the_temperature(temperature):
    random = np.random.default_rng(0)
    true = 2 * random.normal(size=(5000, 5))
    known = logits(temperature * true, (true + random.gumbel(size=true.shape)).argmax(1))
    ours = fit("temperature-scaling", known)
    ours.tune(known)
    found = ours.chosen["temperature"]
    assert found == pytest.approx(temperature, rel=0.05)
    np.testing.assert_allclose(ours.score(known), -softmax(known.logits / found, 1).max(1))


@pytest.mark.parametrize(("labels", "likeliest"), [([0, 1], 0.875), ([1, 0], 0.5)])
def test_temperature_scaling_when_every_answer_is_right_or_wrong(labels, likeliest):
    known = logits(np.eye(2), np.array(labels))
    ours = fit("temperature-scaling", known)
    ours.tune(known)
    np.testing.assert_allclose(ours.score(known), -likeliest, atol=1e-3)


def test_the_sigmoids_of_doc_are_converged_logistic_regressions():
    points, labels = blobs(width=30, spread=0.8)
    ours, standard = fit("doc", features(points, labels)), scale(points.astype(float))
    for label, found in enumerate(ours.classify(features(points)).T):
        theirs = LogisticRegression(solver="newton-cholesky", tol=1e-10)
        expected = theirs.fit(standard, labels == label).predict_proba(standard)[:, 1]
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_doc_rejects_when_every_sigmoid_is_below_its_mirrored_gaussian_threshold():
    (points, labels), (queries, _) = blobs(spread=0.6), blobs(spread=1.5, seed=1)
    ours = fit("doc:own_threshold=true", features(points, labels))
    own = ours.classify(features(points))[np.arange(400), labels]
    spreads = [norm.fit(np.r_[own[labels == c], 2 - own[labels == c]])[1] for c in range(4)]
    thresholds = np.maximum(0.5, 1 - 3 * np.array(spreads))
    expected = (ours.classify(features(queries)) < thresholds).all(1)
    assert 0 < expected.sum() < 400
    np.testing.assert_array_equal(ours.score(features(queries)) > ours.fixed_threshold(), expected)
