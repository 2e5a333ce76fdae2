"""CIFAR-10, CIFAR-100 and the tasks that join them, from any of the forms that they come in."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

lazy import numpy as np
lazy import torchvision.datasets

import osrbench
from osrbench import Download
from osrbench_plugins.datasets import cifar_classes
from osrbench_plugins.datasets.classic import NATURAL_IMAGES, Part, Split, Standard, unpacked

SIDE = 32


@dataclass(frozen=True)
class Release:
    classes: Sequence[str]
    batches: dict[str, Sequence[str]]
    """The files of each part. The binary release adds `.bin` to the pickled one's names."""
    label_bytes: int
    """The class number is the last of them."""
    binary_md5: str
    pickled_md5: str

    @property
    def name(self) -> str:
        return f"cifar{len(self.classes)}"

    @property
    def archives(self) -> tuple[Download, ...]:
        host, stem = "https://www.cs.toronto.edu/~kriz", f"cifar-{len(self.classes)}"
        return tuple(
            Download(name := f"{stem}-{form}.tar.gz", (f"{host}/{name}",), checksum=f"md5:{md5}")
            for form, md5 in (("binary", self.binary_md5), ("python", self.pickled_md5))
        )

    def is_in(self, files: osrbench.Files) -> bool:
        [batch] = self.batches["test"]
        return any(p.name in (batch, f"{batch}.bin") for p in files.paths) or bool(
            self._pictures(files, "test")
        )

    def rows(self, files: osrbench.Files, part: str) -> Iterator[tuple[str, np.ndarray]]:
        batches = self.batches[part]
        names = {path.name for path in files.paths}
        binary = f"{batches[0]}.bin" in names
        if binary or batches[0] in names or not (paths := self._pictures(files, part)):
            paths = [files.find(f"{name}.bin", name) for name in batches]
            read = partial(self._binary, paths) if binary else partial(self._pickled, paths, part)
        else:
            read = partial(self._from_pictures, paths)
        return unpacked(files, paths, read, self.classes)

    def _binary(self, paths: Sequence[Path]) -> Part:
        rows = np.concatenate(
            [np.fromfile(p, np.uint8).reshape(-1, self.label_bytes + 3 * SIDE**2) for p in paths]
        )
        images = rows[:, self.label_bytes :].reshape(-1, 3, SIDE, SIDE).transpose(0, 2, 3, 1)
        return images, rows[:, self.label_bytes - 1]

    def _pickled(self, paths: Sequence[Path], part: str) -> Part:
        """torchvision opens the pickles only if their checksums are the official ones."""
        official = getattr(torchvision.datasets, self.name.upper())
        data = type("Reader", (official,), {"base_folder": ""})(paths[0].parent, part == "train")
        return data.data, np.array(data.targets)

    def _pictures(self, files: osrbench.Files, part: str) -> list[Path]:
        """A copy may be laid out as `train/CLASS/NAME.png`."""
        folders = {(part, name) for name in self.classes}
        return [path for path in files.images if path.parts[-3:-1] in folders]

    def _from_pictures(self, paths: Sequence[Path]) -> Part:
        numbers = [self.classes.index(path.parent.name) for path in paths]
        return osrbench.Images.of(paths, SIDE).pixels(), np.array(numbers)


TEN = Release(
    cifar_classes.CIFAR10,
    {"train": [f"data_batch_{number}" for number in range(1, 6)], "test": ["test_batch"]},
    1,
    "c32a1d4ab5d03f1284b67883e8d87530",
    "c58f30108f718f92721af3b95e74349a",
)
HUNDRED = Release(
    cifar_classes.CIFAR100,
    {"train": ["train"], "test": ["test"]},
    2,
    "03b5dce01913d631647c71ecec9e9cb8",
    "eb9058c3a382ffc7106e4002c42a8d85",
)


def _ten(files: osrbench.Files) -> Iterator[osrbench.Sample]:
    for part in TEN.batches:
        for number, (label, image) in enumerate(TEN.rows(files, part)):
            yield osrbench.Sample(f"cifar10-{part}-{number:05}", label, image, split=part)


def _hundred(files: osrbench.Files, part: str) -> Iterator[osrbench.Sample]:
    """Folders of pictures lose the official order, so the pixels decide each image's number."""
    counts: Counter[str] = Counter()
    for label, image in sorted(HUNDRED.rows(files, part), key=lambda r: (r[0], r[1].tobytes())):
        yield osrbench.Sample(
            f"cifar100-{part}-{label}-{counts[label]:03}", label, image, split=part
        )
        counts[label] += 1


class Cifar(Standard):
    citation = "Krizhevsky, Learning Multiple Layers of Features from Tiny Images (2009)"
    embedder = "snn-embeddingnet:image_size=32,epochs=20"
    seen_by = NATURAL_IMAGES


class Cifar10(Cifar):
    """60,000 small photographs, with five standard class splits (0 and 1 are alike)."""

    folder = "cifar10"
    markers = ("cifar-10-*", "data_batch_1*")
    sources: ClassVar[Sequence[Sequence[Download]]] = [(archive,) for archive in TEN.archives]
    size = 60_000

    split: Split = 0
    """Which of the five standard sets of known classes to use."""

    def validate(self) -> None:
        known = cifar_classes.SIX_KNOWN[self.split]
        self.unknown = [name for i, name in enumerate(TEN.classes) if str(i) not in known]

    def official(self, files: osrbench.Files) -> Iterator[osrbench.Sample]:
        return _ten(files)


class Cifar100(Cifar):
    """60,000 small photographs in 100 classes."""

    folder = "cifar100"
    markers = ("cifar-100-*", "fine_label_names.txt")
    sources = tuple((archive,) for archive in HUNDRED.archives)
    size = 60_000

    def official(self, files: osrbench.Files) -> Iterator[osrbench.Sample]:
        for part in HUNDRED.batches:
            yield from _hundred(files, part)


class CifarPlus10(Cifar10):
    """Four known classes of CIFAR-10 and ten unknown ones of CIFAR-100, in five standard splits."""

    sources = tuple(zip(TEN.archives, HUNDRED.archives, strict=True))
    size = 25_000
    unknown_numbers: ClassVar[Sequence[Sequence[str]]] = [cifar_classes.TEN_UNKNOWN]

    def validate(self) -> None:
        numbers = [int(n) for splits in self.unknown_numbers for n in splits[self.split].split()]
        self.unknown = sorted(HUNDRED.classes[number] for number in numbers)

    def official(self, files: osrbench.Files) -> Iterator[osrbench.Sample]:
        known = [TEN.classes[int(number)] for number in cifar_classes.FOUR_KNOWN[self.split]]
        yield from (sample for sample in _ten(files) if sample.label in known)
        yield from (s for s in _hundred(_with_hundred(files), "test") if s.label in self.unknown)


class CifarPlus50(CifarPlus10):
    """Four known classes of CIFAR-10 and 50 unknown ones of CIFAR-100, in five standard splits."""

    size = 29_000
    unknown_numbers = (cifar_classes.TEN_UNKNOWN, cifar_classes.FORTY_MORE)


def _with_hundred(files: osrbench.Files) -> osrbench.Files:
    """CIFAR-10's files if CIFAR-100 is among them, or else those of its own folder beside them."""
    if HUNDRED.is_in(files):
        return files
    for folder in sorted(files.folder.parent.glob("cifar*100", case_sensitive=False)):
        if HUNDRED.is_in(beside := osrbench.Files.under(folder)):
            return beside
        if HUNDRED.is_in(beside := beside.unpacked()):
            return beside
    return files
