import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

import osrbench
from osrbench.runner.detection import fitted
from tests.support import blobs, detector


def samples(count, seed, shift=0):
    """The embeddings keep the first four of the features' twelve dimensions."""
    points, labels = blobs(count, width=12, spread=0.5, seed=seed)
    points = points + shift
    return osrbench.Features(points[:, :4], features=points, logits=points[:, :4], labels=labels)


TRAIN, VALIDATION, TEST = samples(200, 0), samples(60, 1), samples(80, 2)


def fit(spec, train=TRAIN):
    return fitted(detector(spec), osrbench.Context(), train, VALIDATION)


def test_the_score_and_class_follow_the_formula():
    unit = normalize(TRAIN.features.astype(float))
    covariance = np.mean([np.cov(unit[TRAIN.labels == c].T) for c in range(4)], 0)
    inverse = np.linalg.inv(covariance + 10 * np.trace(covariance) / 12 * np.eye(12))
    spacing = np.sort(cdist(unit, unit, "mahalanobis", VI=inverse))[:, 1:11].mean(1)

    def terms(part):
        apart = cdist(normalize(part.features.astype(float)), unit, "mahalanobis", VI=inverse)
        ratio = np.sort(apart)[:, :10].mean(1) / spacing[np.argsort(apart)[:, :10]].mean(1) ** 0.75
        return np.log([ratio, np.sort(cdist(part.embeddings, TRAIN.embeddings))[:, :10].mean(1)]).T

    known, ours = terms(VALIDATION), fit("knn-fusion")
    expected = (terms(TEST) - known.mean(0)) / known.std(0) @ [1, 0.25]
    np.testing.assert_allclose(ours.score(TEST), expected, atol=1e-8)
    vote = KNeighborsClassifier(26, weights="distance").fit(TRAIN.embeddings, TRAIN.labels)
    expected = vote.predict_proba(TEST.embeddings) + softmax(TEST.logits, 1)
    np.testing.assert_allclose(ours.classify(TEST), expected, atol=1e-5)


def test_it_catches_what_the_embeddings_forget():
    unknown = samples(80, 3, shift=2.0 * (np.arange(12) >= 4))

    def auroc(spec):
        scores = [fit(spec).score(part) for part in (TEST, unknown)]
        return roc_auc_score(np.repeat([0, 1], 80), np.concatenate(scores))

    assert auroc("knn-radius") < 0.65
    assert auroc("knn-fusion") > 0.99


def test_many_copies_of_one_sample_are_known_and_leave_the_rest_finite():
    ours = fit("knn-fusion", TRAIN.take(np.r_[np.arange(200), np.zeros(30, int)]))
    assert np.isfinite(ours.score(TEST)).all()
    assert ours.score(TRAIN.take([0]))[0] < ours.score(TEST).min()


def test_too_few_training_samples_are_refused():
    with pytest.raises(osrbench.OsrbenchError, match="need at least 26 training samples"):
        fit("knn-fusion", TRAIN.take(slice(20)))
