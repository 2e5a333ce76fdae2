"""How time and memory grow with the number of classes, and at ImageNet's size."""

import multiprocessing
import resource
import time

import numpy as np
import pytest
import torch
from pytorch_ood import detector as ood

import osrbench
from osrbench.runner.detection import ask, fitted
from tests.support import COMMAND, detector

QUERIES = {"mahalanobis": 100_000, "vim": 100_000, "knn-distance": 5000}
"""The search takes time in proportion to its queries, so it gets a twentieth of them."""
PATIENCE = 150
"""Seconds after which a peer counts as not finishing."""


def clusters(rows, width, classes, seed=0):
    """Points, labels and the classes' centres, made with no second copy of the points."""
    centres = np.random.default_rng(0).standard_normal((classes, width), np.float32) / 3
    points = np.random.default_rng([1, seed]).standard_normal((rows, width), np.float32)
    for label, centre in enumerate(centres):
        points[label::classes] += centre
    return points, np.arange(rows) % classes, centres


@pytest.mark.parametrize("who", [10, 1000])
def test_classes(timed, process, empty_cache, who):
    """60,000 x 256 features, of which an eleventh are unknown."""
    points, labels, _ = clusters(60_000, 256, who + who // 10)
    np.savez("rows.npz", embeddings=points, labels=labels)
    unknown = [f"--unknown={label}" for label in range(who, who + who // 10)]
    assert timed(
        process(*COMMAND, "run", "--dataset=rows.npz", "--detector=knn-radius", *unknown), 1
    )


def _ours(name, train, queries):
    ready = fitted(detector(name), osrbench.Context(), train, queries.take(slice(500)))
    return ask(ready, queries).scores


def _peer(name, train, queries):
    head = map(torch.tensor, (train.head_weight, train.head_bias))
    kinds = {
        "mahalanobis": lambda: ood.Mahalanobis(None),
        "vim": lambda: ood.ViM(None, 512, *head),
        "knn-distance": lambda: ood.KNN(None, k=50),
    }
    peer = kinds[name]()
    peer.fit_features(torch.asarray(train.embeddings), torch.tensor(train.labels))
    return peer.predict_features(torch.tensor(queries.embeddings))


def _imagenet(who, name, results):
    resource.setrlimit(resource.RLIMIT_DATA, (20 << 30, 20 << 30))

    def part(rows, seed, logits):
        points, labels, centres = clusters(rows, 768, 1000, seed)
        head = {"head_weight": centres, "head_bias": np.zeros(1000, np.float32)}
        head |= {"logits": points @ centres.T} if logits else {}
        return osrbench.Features(points, labels=labels, **head)

    train, queries = (
        part(1_280_000, 0, (who, name) == ("ours", "vim")),
        part(QUERIES[name], 1, True),
    )
    start = time.perf_counter()
    try:
        assert len((_ours if who == "ours" else _peer)(name, train, queries)) == len(queries)
        results.put(round(time.perf_counter() - start, 1))
    except MemoryError, RuntimeError:
        results.put("out of memory")
    results.put(round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 1))


@pytest.mark.parametrize("who", ["ours", "peer"])
@pytest.mark.parametrize("name", QUERIES)
def test_imagenet_size(timed, benchmark, who, name):
    """1,280,000 x 768 features of 1,000 classes. `seconds` leaves out making the data."""

    def alone():
        context = multiprocessing.get_context("forkserver")
        job = context.Process(target=_imagenet, args=(who, name, results := context.Queue()))
        job.start()
        job.join(PATIENCE if who == "peer" else None)
        job.kill()
        return ("unfinished", None) if results.empty() else (results.get(), results.get())

    seconds, benchmark.extra_info["peak_gb"] = timed(alone, 1)
    benchmark.extra_info["seconds"] = seconds
    assert who == "peer" or isinstance(seconds, float)
