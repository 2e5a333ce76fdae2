"""Neighbour search and votes, and how every detector grows with the training set."""

import multiprocessing
import resource
import time

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier

import osrbench
from osrbench.runner.detection import ask, fitted
from tests.support import detector

pytestmark = pytest.mark.filterwarnings("ignore:Outlier label")

SPREADS = {"apart": 0.3, "overlapping": 1.5}
NAMES = [each.name for each in osrbench.plugins("detector")]
ON_FEATURES = [name for name in NAMES if "network" not in detector(name).needs]


def parts(*sizes, spread=0.3):
    """Five Gaussian classes in 128 dimensions, with the head that tells them apart."""
    head = {"head_weight": np.eye(5, 128), "head_bias": np.zeros(5)}
    head = {name: array.astype(np.float32) for name, array in head.items()}
    for seed, size in enumerate(sizes):
        labels = np.arange(size) % 5
        points = np.random.default_rng(seed).standard_normal((size, 128), np.float32)
        points *= spread
        points[np.arange(size), labels] += 3
        yield osrbench.Features(points, logits=points[:, :5], labels=labels, **head)


def whole_detector(name, train, validation, queries):
    return ask(fitted(detector(name), osrbench.Context(), train, validation), queries).scores


def flat_index(train, queries, radius=None):
    """The score alone or, given the radius, the voters too. It counts no votes."""
    index = pytest.importorskip("faiss").IndexFlatL2(128)
    index.add(train.embeddings)
    if radius:
        index.range_search(queries.embeddings, radius**2)
    return index.search(queries.embeddings, 1)[0]


@pytest.mark.parametrize(
    "who", ["ours", "scikit-learn", "faiss-nearest", "faiss-nearest-and-range"]
)
@pytest.mark.parametrize("classes", SPREADS)
@pytest.mark.parametrize("count", [2000, 200_000])
def test_knn_radius(timed, who, classes, count):
    """Ours fits, tunes, scores and votes. scikit-learn votes, and gives no score."""
    train, validation, queries = parts(count, 200, 5000, spread=SPREADS[classes])
    ready = fitted(detector("knn-radius"), osrbench.Context(), train, validation)
    radius = ready.chosen["vote_radius"]
    vote = RadiusNeighborsClassifier(radius, weights="distance", outlier_label=-1)
    ways = {
        "ours": lambda: whole_detector("knn-radius", train, validation, queries),
        "scikit-learn": lambda: vote.fit(train.embeddings, train.labels).predict(
            queries.embeddings
        ),
        "faiss-nearest": lambda: flat_index(train, queries),
        "faiss-nearest-and-range": lambda: flat_index(train, queries, radius),
    }
    assert len(timed(ways[who], 5 if count < 10_000 else 1)) == 5000


def _million(who, results):
    train, validation, queries = parts(1_000_000, 200, 20_000)
    start = time.perf_counter()
    if who == "ours":
        scores = whole_detector("knn-radius", train, validation, queries)
    else:
        scores = flat_index(train, queries)
    seconds = time.perf_counter() - start
    results.put((len(scores), seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6))


@pytest.mark.parametrize("who", ["ours", "faiss-nearest"])
def test_a_million_rows(timed, benchmark, who):
    """In a process of its own, for its peak memory. `seconds` leaves out making the data."""

    def alone():
        context = multiprocessing.get_context("forkserver")
        context.Process(target=_million, args=(who, results := context.Queue())).start()
        return results.get(timeout=1800)

    count, benchmark.extra_info["seconds"], benchmark.extra_info["peak_gb"] = timed(alone, 1)
    assert count == 20_000


@pytest.mark.parametrize("who", ["ours", "scikit-learn"])
def test_curves(timed, who):
    """The radii span the queries' nearest distances, and so every rate of rejection."""
    train, queries = parts(20_000, 5000, spread=SPREADS["overlapping"])
    points, labels, asked = train.embeddings, train.labels, queries.embeddings
    nearest = osrbench.Neighbours(points).nearest(asked)[0]
    radii, ks = np.linspace(nearest.min(), nearest.max(), 100), range(1, 51)

    def ours():
        votes = osrbench.Votes(points, labels)
        return [*votes.within(asked, radii).argmax(2), *votes.among(asked, ks).argmax(2)]

    def peer():
        models = [RadiusNeighborsClassifier(r, weights="distance", outlier_label=-1) for r in radii]
        models += [KNeighborsClassifier(k, weights="distance") for k in ks]
        return [model.fit(points, labels).predict(asked) for model in models]

    assert len(timed(ours) if who == "ours" else timed(peer, 1)) == 150


@pytest.mark.parametrize("count", [2000, 20_000, 200_000])
@pytest.mark.parametrize("name", ON_FEATURES)
def test_scaling(benchmark, name, count):
    """Fit, tune on 500 samples, and score and classify 2,000."""
    whole_detector(name, *parts(300, 50, 50, spread=1.5))  # imports
    benchmark.group, data = f"scaling {count}", list(parts(count, 500, 2000, spread=1.5))
    assert len(benchmark.pedantic(whole_detector, (name, *data))) == 2000
