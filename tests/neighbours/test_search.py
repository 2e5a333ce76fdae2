import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from osrbench import Neighbours, OsrbenchError
from osrbench.neighbours import proposals, search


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
    return points[:200], np.vstack([points[190:], np.full((1, 24), 1e30, np.float32)])


def in_small_pieces(patch):
    for module in (proposals, search):
        patch.setattr(module, "TILE", 45)
    patch.setattr(search, "QUERIES", 16)


KINDS = st.sampled_from(["plain", "uncentred", "collapsed", "huge", "repeated"])


@pytest.mark.parametrize("backend", ["numpy", "bundles", "faiss", "torch"])
@given(st.integers(0, 999), KINDS, st.sampled_from([1, 4, 26, 199, 200]))
def test_every_backend_is_exact(backend, seed, kind, k):
    points, queries = hard_points(seed, kind)
    with pytest.MonkeyPatch.context() as patch:
        in_small_pieces(patch)
        patch.setattr(proposals, "MEASURING_COST", 1 if backend == "bundles" else 80)
        patch.setattr(proposals, "ACCELERATE_FROM", 0)
        patch.setattr(proposals, "FAISS_FROM", 0)
        faiss = pytest.importorskip("faiss") if backend == "faiss" else None
        patch.setattr(proposals, "_faiss", lambda: faiss)
        device = "cpu:0" if backend == "torch" else "cpu"
        distances, indices = Neighbours(points, device).nearest(queries, k)
    exact = cdist(queries, points)
    np.testing.assert_allclose(distances, np.sort(exact)[:, :k], rtol=1e-12)
    np.testing.assert_allclose(distances, np.take_along_axis(exact, indices, 1), rtol=1e-12)
    assert all(len(set(row)) == k for row in indices)


@given(st.integers(0, 999), KINDS, st.sampled_from([0, 1]))
def test_every_radius_is_exact_and_inclusive(seed, kind, crowded):
    points, queries = hard_points(seed, kind)
    distances, indices = Neighbours(points).nearest(queries, 200)
    exact = np.empty_like(distances)
    np.put_along_axis(exact, indices, distances, 1)
    radii, found = distances[-2, [2, 9, 9, 40]], np.full_like(exact, np.inf)
    with pytest.MonkeyPatch.context() as patch:
        in_small_pieces(patch)
        patch.setattr(search, "CROWDED", crowded)
        for rows, columns, apart in Neighbours(points).within(queries, radii):
            found[rows, columns] = apart
    np.testing.assert_allclose(found, np.where(exact <= radii[-1], exact, np.inf), rtol=1e-3)
    for radius in radii:
        np.testing.assert_array_equal(found <= radius, exact <= radius)


@given(st.integers(0, 999), KINDS)
def test_a_search_at_unit_length_is_exact(seed, kind):
    points, queries = hard_points(seed, kind)
    points[0] = queries[1] = 0
    exact = cdist(*(normalize(each.astype(float)) for each in (queries, points)))
    distances, _ = Neighbours(points, unit=True).nearest(queries, 4)
    np.testing.assert_allclose(distances, np.sort(exact)[:, :4], atol=1e-12)


def test_too_large_a_k_and_nan_are_refused():
    corners = Neighbours(np.eye(10))
    with pytest.raises(OsrbenchError, match="k = 26 needs at least 26"):
        corners.nearest(np.eye(10), 26)
    with pytest.raises(OsrbenchError, match="NaN"):
        corners.nearest(np.full((1, 10), np.nan))


def test_faiss_is_never_picked_on_macos(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    assert proposals._faiss.__wrapped__() is None
