"""A dataset's samples as a table, each with a hash of its content."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from osrbench.contracts.dataset import Dataset, Sample
from osrbench.datasets.columns import PERSON_NAME, holds_ids, is_named_as_id
from osrbench.datasets.copies import copy_numbers
from osrbench.datasets.images import Images, decoder_version, read_all
from osrbench.datasets.spelling import identities
from osrbench.errors import OsrbenchError, a_few
from osrbench.storage import cache
from osrbench.storage.hashing import digest, file_digest, stamp
from osrbench.threads import in_threads

Copy = Literal["official", "copy", "partial", "own"]


@dataclass(frozen=True, eq=False)
class Manifest:
    dataset: Dataset
    name: str
    copy: Copy
    location: Path
    samples: Sequence[Sample]
    """Those that the copy has, in the order of its table."""
    missing: Sequence[str]
    problems: Sequence[str]
    """Why no run can use it as it is."""
    own: bool
    """Whether it is a user's own data, and no plugin's."""
    notes: Sequence[str] = field(default=(), kw_only=True)
    near_copies: bool = field(default=True, kw_only=True)
    """Whether images that are alike, and not identical, count as copies."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """Columns id, label and split. The index is the position in `samples`."""
        rows = [(s.id, s.label, s.split or "") for s in self.samples]
        return pd.DataFrame(rows, columns=["id", "label", "split"], dtype=object)

    def column(self, name: str) -> list[str]:
        return [sample.attributes.get(name, "") for sample in self.samples]

    def attribute(self, name: str) -> np.ndarray:
        """A column as records may hold it: a user's ids become numbers."""
        values = self.column(name)
        if self.own and (
            PERSON_NAME.fullmatch(name)
            or (is_named_as_id(name) and len({*values}) > 5)
            or any(re.search(r"(?<![.,\d])\d{5}", value) for value in values)
            or holds_ids(name, values, list(self.table["label"]))
        ):
            keys, numbers = identities(values), {"": ""}
            for _, key in sorted(zip(self.table["id"], keys, strict=True)):
                numbers.setdefault(key, f"#{len(numbers)}")
            values = [numbers[key] for key in keys]
        return np.array(values, dtype=object)

    @cached_property
    def digests(self) -> np.ndarray:
        """The SHA-256 of each file or array. Files are read again only when one has changed."""
        sources = [sample.image for sample in self.samples]
        files = [source for source in sources if isinstance(source, Path)]
        key = digest([stamp(file) for file in files])
        hashed = iter(cache.value("digests", key, lambda: in_threads(_file_digest, files)))
        found = [next(hashed) if isinstance(s, Path) else array_digest(s) for s in sources]
        return np.array(found, dtype=object)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any image, label or recorded attribute, and not with their order."""
        columns = [self.table["id"], self.table["label"], self.digests]
        columns += [self.attribute(name) for name in self.dataset.breakdowns]
        return digest(sorted(zip(*columns, strict=True)), None)

    def images(self, size: int, scope: str = "") -> Images:
        sources = np.fromiter((s.image for s in self.samples), object, len(self.samples))
        return Images(sources, self.digests, size, scope)

    def identities(self) -> list[str]:
        """A value for each sample that is equal for identical pixels. Raises `Unreadable`."""

        def compute() -> list[str]:
            return read_all(self.images(0), Images.identities, f"Reading {self.name}")

        return cache.value("digests", digest(list(self.digests), decoder_version()), compute)

    def decode(self, size: int) -> None:
        """Put the pixels in the cache, once. Raises `Unreadable`."""

        def fill(batch: Images) -> list[str]:
            batch.pixels()
            return []

        if isinstance(self.samples[0].image, Path):
            key = digest(list(self.digests), decoder_version(), size)
            images = self.images(size)
            cache.value("readable", key, lambda: read_all(images, fill, f"Decoding {self.name}"))


def copy_keys(*manifests: Manifest) -> list[list[str]]:
    """For each sample of each, a value that its copies share. Raises `Unreadable`."""
    if all(each.near_copies for each in manifests):
        numbers = copy_numbers(*(each.images(0) for each in manifests))
        return [[*map(str, each.tolist())] for each in numbers]
    return [each.identities() for each in manifests]


def _file_digest(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():  # reading a pipe may never end
            return file_digest(path)
    return digest(str(path))  # decoding reports it, with all the others


def array_digest(array: np.ndarray | None) -> str:
    assert array is not None
    return hashlib.sha256(repr(array.shape).encode() + array.tobytes()).hexdigest()


def require_ids_and_labels(name: str, listed: Sequence[Sample]) -> None:
    ids = pd.Index([sample.id for sample in listed])
    if ids.has_duplicates:
        raise OsrbenchError(f"{name} lists {a_few(ids[ids.duplicated()])} more than once.")
    if unlabelled := [s.id for s in listed if not (isinstance(s.label, str) and s.label)]:
        raise OsrbenchError(f"{name} has no label, as text, for {a_few(unlabelled)}.")
