import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier

from osrbench import OsrbenchError, Votes
from tests.support import blobs

TRAIN, QUERIES = blobs(1200, spread=2), blobs(600, spread=2, seed=1)[0]


def shares(votes):
    return votes / np.maximum(votes.sum(1, keepdims=True), 1e-300)


@pytest.mark.filterwarnings("ignore:Outlier label")
@pytest.mark.parametrize("weights", ["distance", "uniform"])
def test_one_search_gives_scikit_learns_vote_at_every_radius_and_k(weights):
    votes, radii, ks = Votes(*TRAIN, weights), [6.0, 2.5, 4.0, 2.5], [30, 1, 7]
    for radius, found in zip(radii, votes.within(QUERIES, radii), strict=True):
        theirs = RadiusNeighborsClassifier(radius, weights=weights, outlier_label=-1).fit(*TRAIN)
        np.testing.assert_allclose(shares(found), theirs.predict_proba(QUERIES), atol=1e-5)
    for k, found in zip(ks, votes.among(QUERIES, ks), strict=True):
        theirs = KNeighborsClassifier(k, weights=weights).fit(*TRAIN)
        np.testing.assert_allclose(shares(found), theirs.predict_proba(QUERIES), atol=1e-5)


def test_labels_with_a_gap_are_refused():
    with pytest.raises(OsrbenchError, match="from 0 to C-1"):
        Votes(np.eye(3), np.array([0, 2, 2]))


@pytest.mark.parametrize("large_class", [1, 1000])
def test_the_nearest_members_are_exact_and_equal_distances_stay_equal(monkeypatch, large_class):
    monkeypatch.setattr("osrbench.neighbours.votes.LARGE_CLASS", large_class)
    monkeypatch.setattr("osrbench.neighbours.search.QUERIES", 50)
    points, labels = blobs(2500, classes=70, spread=2)
    points, queries = np.round(points) + 1000, np.round(np.r_[QUERIES, points[:9]]) + 1000
    exact = np.column_stack([cdist(queries, points[labels == c]).min(1) for c in range(70)])
    found = Votes(points, labels).nearest_members(queries)
    np.testing.assert_allclose(found, exact, rtol=1e-9)
    np.testing.assert_array_equal(found.argsort(kind="stable"), exact.argsort(kind="stable"))
