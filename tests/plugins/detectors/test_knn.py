import itertools

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier

from osrbench import OsrbenchError
from osrbench.neighbours import proposals
from tests.support import blobs, detector, features


@pytest.fixture(params=["numpy", "faiss"])
def backend(request, monkeypatch):
    faiss = pytest.importorskip("faiss") if request.param == "faiss" else None
    monkeypatch.setattr(proposals, "_faiss", lambda: faiss)
    monkeypatch.setattr(proposals, "FAISS_FROM", 0)


def fit(spec, points, labels):
    fitted = detector(spec)
    fitted.fit(features(points, np.array(labels)))
    return fitted


def clear_winner(shares):
    ordered = np.sort(shares)
    return ordered[:, -1] > ordered[:, -2] + 1e-6


@pytest.mark.parametrize("weights", ["distance", "uniform"])
def test_knn_probability_agrees_with_scikit_learn(backend, weights):
    (points, labels), (queries, _) = blobs(spread=2), blobs(spread=2, seed=1)
    ours = fit(f"knn-probability:weights={weights}", points, labels)
    shares = KNeighborsClassifier(26, weights=weights).fit(points, labels).predict_proba(queries)
    np.testing.assert_allclose(ours.score(features(queries)), 1 - shares.max(1), atol=1e-6)
    agree = ours.classify(features(queries)).argmax(1) == shares.argmax(1)
    assert agree[clear_winner(shares)].all()


@pytest.mark.filterwarnings("ignore:Outlier label")
@pytest.mark.parametrize("weights", ["distance", "uniform"])
def test_knn_radius_agrees_with_scikit_learn(backend, weights):
    (points, labels), (queries, _) = blobs(spread=2), blobs(spread=2, seed=1)
    ours = fit(f"knn-radius:radius=4.2,weights={weights}", points, labels)
    theirs = RadiusNeighborsClassifier(4.2, weights=weights, outlier_label=-1).fit(points, labels)
    expected, predicted = theirs.predict(queries), ours.classify(features(queries)).argmax(1)
    rejected = ours.score(features(queries)) > ours.fixed_threshold()
    assert 0 < rejected.sum() < len(queries)
    np.testing.assert_array_equal(rejected, expected == -1)
    assert (predicted == expected)[clear_winner(theirs.predict_proba(queries))].all()
    nearest = KNeighborsClassifier(1).fit(points, labels).predict(queries)
    np.testing.assert_array_equal(predicted[rejected], nearest[rejected])


def test_a_copy_a_point_on_the_radius_and_a_far_point(backend):
    ours = fit("knn-radius:radius=0.7", [[0.0, 0], [5, 5]], [0, 1])
    queries = features([[0, 0], [0.7, 0], [9, 9]])
    with np.errstate(all="raise"):
        assert (ours.score(queries) > ours.fixed_threshold()).tolist() == [False, False, True]
        assert ours.classify(queries).argmax(1).tolist() == [0, 0, 1]


@pytest.mark.parametrize("spec", ["knn-radius:radius=1.5", "knn-probability:k=1"])
def test_classes_without_votes_rank_by_their_nearest_member(spec):
    for labels in itertools.permutations(range(5)):
        ours = fit(spec, [[1.0], [2], [3], [4], [5]], labels)
        assert tuple(np.argsort(-ours.classify(features([[0.0]]))[0])) == labels


def test_the_vote_radius_is_the_validation_quantile():
    ours = fit("knn-radius", [[0.0], [-1]], [0, 1])
    ours.tune(features(np.arange(1.0, 101)[:, None]))
    assert ours.chosen == {"vote_radius": 96}
    assert ours.fixed_threshold() is None


def test_a_share_equal_to_the_probability_is_accepted():
    ours = fit(
        "knn-probability:k=10,weights=uniform,probability=0.7", np.eye(10), [0] * 7 + [1] * 3
    )
    assert ours.score(features(np.zeros((1, 10))))[0] == ours.fixed_threshold()


def test_k_auto_is_the_best_on_validation():
    train, validation = blobs(spread=2), blobs(spread=2, seed=1)
    ours = fit("knn-probability:k=auto", *train)
    ours.tune(features(*validation))
    models = (KNeighborsClassifier(k, weights="distance").fit(*train) for k in range(1, 51))
    assert ours.chosen["k"] == 1 + np.argmax([model.score(*validation) for model in models]) > 1


def test_thinning_keeps_a_share_of_each_class():
    points, labels = blobs()
    kept = fit("knn-radius:keep=0.25", points, labels).score(features(points)) == 0
    assert np.bincount(labels[kept]).tolist() == [25] * 4


def test_k_above_the_training_size_is_refused():
    with pytest.raises(OsrbenchError, match="k = 26 needs at least 26 training samples"):
        fit("knn-probability", *blobs(10))
