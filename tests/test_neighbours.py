import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from osrbench import Neighbours, OsrbenchError, neighbours


def hard_points(seed, kind):
    random = np.random.default_rng(seed)
    points = random.normal(size=(260, 24))
    points = {
        "plain": points,
        "uncentred": points + 1e4,
        "collapsed": 1e-4 * points + 50 * random.integers(3, size=(260, 1)),
        "huge": 1e25 * points,
        "repeated": points[random.integers(9, size=260)],
    }[kind].astype(np.float32)
    return points[:200], points[190:]


KINDS = st.sampled_from(["plain", "uncentred", "collapsed", "huge", "repeated"])


@pytest.mark.parametrize("backend", ["numpy", "faiss", "torch"])
@given(st.integers(0, 999), KINDS, st.sampled_from([1, 26, 200]))
def test_every_backend_is_exact(backend, seed, kind, k):
    points, queries = hard_points(seed, kind)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "BLOCK", 1 << 13)
        patch.setattr(neighbours, "ACCELERATE_FROM", 0)
        faiss = pytest.importorskip("faiss") if backend == "faiss" else None
        patch.setattr(neighbours, "_faiss", lambda: faiss)
        search = Neighbours(points, "cpu:0" if backend == "torch" else "cpu")
        distances, indices = search.nearest(queries, k)
    exact = cdist(queries, points)
    np.testing.assert_allclose(distances, np.sort(exact)[:, :k], rtol=1e-12)
    np.testing.assert_allclose(distances, np.take_along_axis(exact, indices, 1), rtol=1e-12)
    assert all(len(set(row)) == k for row in indices)


@given(st.integers(0, 999), KINDS)
def test_the_radius_is_exact_and_inclusive(seed, kind):
    points, queries = hard_points(seed, kind)
    search = Neighbours(points)
    distances, indices = search.nearest(queries, 200)
    exact = np.empty_like(distances)
    np.put_along_axis(exact, indices, distances, 1)
    radius, found = distances[-1, 9], np.full_like(exact, np.nan)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "BLOCK", 1 << 14)
        for rows, columns, block in search.within(queries, radius):
            found[rows, columns] = block
    np.testing.assert_allclose(found, np.where(exact <= radius, exact, np.inf), rtol=1e-3)


def test_too_large_a_k_and_nan_are_refused():
    search = Neighbours(np.eye(10))
    with pytest.raises(OsrbenchError, match="k = 26 needs at least 26"):
        search.nearest(np.eye(10), 26)
    with pytest.raises(OsrbenchError, match="NaN"):
        search.nearest(np.full((1, 10), np.nan))


def test_faiss_is_never_picked_on_macos(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    assert neighbours._faiss.__wrapped__() is None
