"""Which images are copies of one photo: resized, encoded again, mirrored, turned or brightened.

Comparing all pairs would take quadratic time. So the images are divided, many times over, into
heaps of similar ones, and each is compared with the few in its heap that resemble it most.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from osrbench.datasets import likeness
from osrbench.datasets.images import Images, Unreadable, read_all
from osrbench.datasets.likeness import Textures
from osrbench.storage import cache
from osrbench.storage.hashing import digest, file_digest
from osrbench.threads import in_place_of_blas_threads

ROUNDS = 24
HEAP = 1024
CANDIDATES = 2
"""For each image in each round."""
SIMPLE = 0.98
"""An image that needs this correlation could miss a lossless copy, so its pixels are hashed."""


def copy_numbers(*collections: Images) -> list[np.ndarray]:
    """For each collection, an integer an image, which is equal for the copies of one photo.

    The numbers hold across the collections, and do not depend on the order of the images.
    Raises `Unreadable`.
    """
    keys = [images.content_key() for images in collections]
    if all(keys):
        code = [file_digest(Path(file)) for file in (__file__, likeness.__file__)]
        key = digest(keys, code)
        numbers = cache.arrays("copies", key, lambda: {"numbers": _numbers(collections)})["numbers"]
    else:
        numbers = _numbers(collections)
    return _by_collection(numbers, collections)


def _by_collection(values: np.ndarray, collections: Sequence[Images]) -> list[np.ndarray]:
    return np.split(values, np.cumsum([len(images) for images in collections])[:-1])


def _numbers(collections: Sequence[Images]) -> np.ndarray:
    if not any(collections):
        return np.empty(0, np.int64)
    thumbnails = _thumbnails(collections)
    # Sorting makes the order of the images play no part, and searches each repeat only once.
    content = thumbnails.reshape(len(thumbnails), -1).view(f"V{thumbnails[0].size}").ravel()
    _, first, node = np.unique(content, return_index=True, return_inverse=True)
    textures = Textures.of(thumbnails[first])
    photo = _search(textures)[node]

    needed = textures.needed[node]
    simple = needed > SIMPLE
    hashes = [
        value
        for images, rows in zip(collections, _by_collection(simple, collections), strict=True)
        for value in read_all(images[rows], Images.identities, "Comparing simple images")
    ]
    identity = np.zeros_like(photo)
    identity[simple] = len(first) + np.unique(hashes, return_inverse=True)[1]
    blank = np.isinf(needed)  # equal thumbnails say nothing of these
    photo[blank] = identity[blank]
    return _joined(len(first) + len(hashes), photo[simple], identity[simple])[photo]


def _thumbnails(collections: Sequence[Images]) -> np.ndarray:
    batches, problems = [], []
    for images in collections:
        try:
            batches += read_all(images, lambda batch: [batch.thumbnails()], "Looking for copies")
        except Unreadable as error:
            problems += error.problems
    if problems:
        raise Unreadable(*problems)
    return np.concatenate(batches)


def _joined(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The connected part that each of `count` nodes is in, given pairs of linked nodes."""
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)


def _search(textures: Textures) -> np.ndarray:
    """A number for each texture, equal for those that match."""
    count, rows = len(textures.needed), np.flatnonzero(np.isfinite(textures.needed))
    photo = np.arange(count)
    if len(rows) < 2:
        return photo
    outlines, random = textures.outlines(rows), np.random.default_rng(0)
    tried = np.array([count**2])  # sorted, and ended by a value above all pairs

    def candidates(heap: np.ndarray) -> np.ndarray:
        """Pairs, each as one integer. Known copies are passed over, so that they hide no others."""
        members, points = rows[heap], outlines[heap]
        closeness = points @ points.T
        closeness[photo[members] == photo[members, None]] = -np.inf
        pairs = []
        for _ in range(CANDIDATES):
            best = closeness.argmax(1)
            closeness[np.arange(len(heap)), best] = -np.inf
            low, high = np.sort([members, members[best]], axis=0)
            pairs.append(low * count + high)
        return np.concatenate(pairs)

    for _ in range(ROUNDS):
        heaps = _heaps(outlines, random)
        pairs = np.unique(np.concatenate(in_place_of_blas_threads(candidates, heaps)))
        fresh = pairs[tried[np.searchsorted(tried, pairs)] != pairs]
        if not len(fresh):
            break
        tried = np.insert(tried, np.searchsorted(tried, fresh), fresh)
        first, second = np.divmod(fresh, count)
        same = textures.match(first, second)
        photo = _joined(count, photo[first[same]], photo[second[same]])[photo]
    return photo


def _heaps(points: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """Halve the rows again and again, each time along the line through two of the points."""
    halvings = ((len(points) - 1) // HEAP).bit_length()
    one, other = points[random.integers(len(points), size=(2, halvings))]
    heaps = [np.arange(len(points))]
    for along in (one - other) @ points.T:
        heaps = [h for rows in heaps for h in np.array_split(rows[np.argsort(along[rows])], 2)]
    return heaps
