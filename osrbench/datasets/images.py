"""A sequence of images whose pixels stay on disk until they are asked for."""

import functools
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import PIL.Image

from osrbench.console import progress
from osrbench.contracts.features import only_when_fitting
from osrbench.datasets import decode
from osrbench.errors import OsrbenchError
from osrbench.storage import cache
from osrbench.storage.hashing import digest, file_digest
from osrbench.threads import in_threads

CHUNK_PIXELS = 256 * 224**2


@functools.cache
def decoder_version() -> str:
    return digest(file_digest(Path(decode.__file__)), PIL.__version__)


def _read_row(path: Path) -> np.ndarray | None:
    data = cache.read(path)
    return None if data is None else np.lib.format.read_array(io.BytesIO(data))


def _write_row(path: Path, row: np.ndarray) -> None:
    stream = io.BytesIO()
    np.save(stream, row, allow_pickle=False)
    cache.write(path, stream.getvalue())


@dataclass(frozen=True, eq=False, repr=False)
class Images:
    """Images for an embedder. Index with a slice or an array to get some of them.

    `labels` (0..C-1) and `groups` (integers) are there only while fitting.
    """

    _sources: np.ndarray
    _digests: np.ndarray
    size: int
    _scope: str | None = None
    """A hash of the embedder's code and device. Without it, nothing is cached."""
    _labels: np.ndarray | None = None
    _groups: np.ndarray | None = None

    @classmethod
    def of(cls, sources: Sequence[decode.Source], size: int) -> Images:
        """Paths, files' bytes, uint8 arrays or Pillow images. They leave nothing in the cache."""
        held = np.fromiter(sources, dtype=object, count=len(sources))
        return cls(held, np.full(len(held), ""), size)

    @property
    def labels(self) -> np.ndarray:
        return only_when_fitting(self._labels, "labels")

    @property
    def groups(self) -> np.ndarray:
        return only_when_fitting(self._groups, "groups")

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> Images:
        return replace(
            self,
            _sources=self._sources[rows],
            _digests=self._digests[rows],
            _labels=None if self._labels is None else self._labels[rows],
            _groups=None if self._groups is None else self._groups[rows],
        )

    def batches(self, count: int) -> list[Images]:
        """These images in order, `count` at a time."""
        return [self[start : start + count] for start in range(0, len(self), count)]

    def pixels(self) -> np.ndarray:
        """RGB pixels: uint8, N x size x size x 3."""
        return self._decoded(self.size, functools.partial(decode.decode, size=self.size))

    def transformed(self, transform: Callable[[PIL.Image.Image], np.ndarray]) -> np.ndarray:
        """Each image upright, in RGB and at full size, through `transform`. Nothing is cached."""
        return np.stack(self._each(lambda source: transform(decode.read(source))))

    def thumbnails(self) -> np.ndarray:
        """Small grey squares, by which copies are found."""
        return self._decoded("thumbnails", decode.thumbnail)

    def identities(self) -> list[str]:
        """A value for each image that is equal for identical pixels, even mirrored or turned."""
        return self._each(decode.identity)

    def content_key(self) -> str | None:
        """A hash of these images in this order, unless they are to stay out of the cache."""
        return None if self._scope is None else digest(list(self._digests), decoder_version())

    def cached(self, name: str, compute: Callable[[Images], np.ndarray]) -> np.ndarray:
        """One row an image, computed once and shared by folds, seeds and tasks.

        `compute` gets the images that have no row yet. `name` must cover all that the rows depend
        on, beside the image, its size, the device and the embedder's code.
        """
        return self._rows("activations", (name, self.size, self._scope), compute)

    def _decoded(self, key: object, read: Callable[[decode.Source], np.ndarray]) -> np.ndarray:
        if all(isinstance(source, np.ndarray) for source in self._sources):
            return np.stack([read(source) for source in self._sources])
        return self._rows("pixels", key, lambda missing: np.stack(missing._each(read)))

    def _rows(self, kind: str, key: object, compute: Callable[[Images], np.ndarray]) -> np.ndarray:
        if self._scope is None:
            return compute(self)
        folder = cache.entry(kind, digest(key, decoder_version()))
        rows = {i: _read_row(folder / name[:32]) for i, name in enumerate(self._digests)}
        if missing := [i for i, row in rows.items() if row is None]:
            for i, row in zip(missing, compute(self[missing]), strict=True):
                _write_row(folder / self._digests[i][:32], row)
                rows[i] = row
        return np.stack([row for row in rows.values() if row is not None])

    def _each[T](self, read: Callable[[decode.Source], T]) -> list[T]:
        def attempt(source: decode.Source) -> T | OsrbenchError:
            try:
                return read(source)
            except OsrbenchError as error:
                return error

        results = in_threads(attempt, list(self._sources))
        if problems := [str(result) for result in results if isinstance(result, OsrbenchError)]:
            raise Unreadable(*problems)
        return [result for result in results if not isinstance(result, OsrbenchError)]


class Unreadable(OsrbenchError):
    """Some images cannot be decoded."""


def read_all[T](images: Images, read: Callable[[Images], list[T]], description: str) -> list[T]:
    """Read batch by batch. If any image fails, go on, and then name all that did."""
    results, problems = [], []
    for batch in progress(
        images.batches(max(1, CHUNK_PIXELS // max(images.size, 224) ** 2)), description
    ):
        try:
            results += read(batch)
        except Unreadable as error:
            problems += error.problems
    if problems:
        raise Unreadable(*problems)
    return results
