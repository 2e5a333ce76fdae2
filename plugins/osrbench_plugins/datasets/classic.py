"""MNIST, Fashion-MNIST and SVHN, and what the classic tasks share. Each keeps its test set."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from annotated_types import Interval
lazy import numpy as np
lazy from torchvision.datasets import SVHN
lazy from torchvision.datasets.mnist import read_image_file, read_label_file

import osrbench
from osrbench import Download

NUMERALS = tuple("0123456789")
NATURAL_IMAGES = ("ImageNet", "LVD", "unknown")
MNIST_SPLITS = ("245983", "326940", "583246", "378405", "634982")

Split = Annotated[int, Interval(ge=0, le=4)]
type Part = tuple[np.ndarray, np.ndarray]
"""The images and class numbers of the training or the test set."""


def unpacked(
    files: osrbench.Files, paths: Sequence[Path], read: Callable[[], Part], classes: Sequence[str]
) -> Iterator[tuple[str, np.ndarray]]:
    """Each class and image that `read` finds in `paths`. It runs again only if they change."""

    def checked() -> dict[str, np.ndarray]:
        try:
            images, numbers = read()
            if len(images) != len(numbers) or numbers.max() >= len(classes):
                raise ValueError("the labels do not fit")
        except (RuntimeError, ValueError, AssertionError) as error:
            raise osrbench.OsrbenchError(
                f"The files in {paths[0].parent} are damaged. Delete and fetch them."
            ) from error
        return {"images": images, "labels": numbers}

    data = files.arrays(paths, checked)
    return zip([classes[n] for n in data["labels"].tolist()], data["images"], strict=True)


class Standard(osrbench.Dataset):
    """A dataset with an official training and test set, and no validation set."""

    validation: Literal["train", "test"] = "train"
    """Which set gives up the validation images. Use test for a model trained on all of train."""

    @abstractmethod
    def official(self, files: osrbench.Files) -> Iterator[osrbench.Sample]:
        """Every sample, in its official set."""

    def samples(self, files: osrbench.Files) -> Iterator[osrbench.Sample]:
        counts: Counter[str] = Counter()
        for sample in self.official(files):
            if sample.split == self.validation == "test":
                counts[sample.label] += 1
                if counts[sample.label] % 10 == 0:
                    yield replace(sample, split="validation")
                    continue
            yield sample


class Classic(Standard):
    """Ten classes, of which a standard split knows six."""

    classes: ClassVar[Sequence[str]] = NUMERALS
    known: ClassVar[Sequence[str]]
    """Each split's known class numbers, as in Vaze et al. (ICLR 2022)."""
    parts: ClassVar[dict[str, Sequence[str]]]
    """The files of the training and the test set."""

    split: Split = 0
    """Which of the five standard sets of known classes to use."""

    def validate(self) -> None:
        known = self.known[self.split]
        self.unknown = [name for i, name in enumerate(self.classes) if str(i) not in known]

    @abstractmethod
    def read(self, part: str, paths: Sequence[Path]) -> Part:
        """Read the files of one part."""

    def official(self, files: osrbench.Files) -> Iterator[osrbench.Sample]:
        for part, names in self.parts.items():
            paths = [files.find(name) for name in names]
            rows = unpacked(files, paths, partial(self.read, part, paths), self.classes)
            for number, (label, image) in enumerate(rows):
                yield osrbench.Sample(f"{self.folder}-{part}-{number:05}", label, image, split=part)


def _idx_files(host: str, *checksums: str) -> tuple[Download, ...]:
    kinds = ("images-idx3-ubyte.gz", "labels-idx1-ubyte.gz")
    names = [f"{part}-{kind}" for part in ("train", "t10k") for kind in kinds]
    return tuple(
        Download(name, (f"{host}/{name}",), checksum=f"md5:{md5}")
        for name, md5 in zip(names, checksums, strict=True)
    )


class Mnist(Classic):
    """70,000 handwritten digits, with five standard class splits."""

    citation = "LeCun, Bottou, Bengio and Haffner, Proceedings of the IEEE 86(11) (1998)"
    folder = "mnist"
    markers = ("train-images*",)
    sources = (
        _idx_files(
            "https://ossci-datasets.s3.amazonaws.com/mnist",
            "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "d53e105ee54ea40749a09fcbcd1e9432",
            "9fb629c4189551a2d022fa330f9573f3",
            "ec29112dd5afa0611ce80d1b7f02629c",
        ),
    )
    size = 70_000
    embedder = "snn-embeddingnet:image_size=28,epochs=10"
    known = MNIST_SPLITS
    parts = {
        "train": ("train-images?idx3-ubyte", "train-labels?idx1-ubyte"),
        "test": ("t10k-images?idx3-ubyte", "t10k-labels?idx1-ubyte"),
    }

    def read(self, part: str, paths: Sequence[Path]) -> Part:
        return read_image_file(str(paths[0])).numpy(), read_label_file(str(paths[1])).numpy()


class FashionMnist(Mnist):
    """70,000 small pictures of clothing, with MNIST's five class splits."""

    citation = "Xiao, Rasul and Vollgraf, arXiv:1708.07747"
    licence = "MIT"
    folder = "fashion-mnist"
    sources = (
        _idx_files(
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
            "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "25c81989df183df01b3e8a0aad5dffbe",
            "bef4ecab320f06d8554ea6380940ec79",
            "bb300cfdad3c16e7a12a480ee83cd310",
        ),
    )
    seen_by = NATURAL_IMAGES
    classes = (
        *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
        *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    )


def _svhn_file(name: str, md5: str) -> Download:
    return Download(name, (f"http://ufldl.stanford.edu/housenumbers/{name}",), None, f"md5:{md5}")


class Svhn(Classic):
    """99,289 digits from house numbers, with five standard class splits (0 and 1 are alike)."""

    citation = "Netzer et al., NIPS Workshop on Deep Learning (2011)"
    licence = "non-commercial use only"
    folder = "svhn"
    markers = ("train_32x32.mat",)
    sources = (
        (
            _svhn_file("train_32x32.mat", "e26dedcc434d2e4c54c9b2d4a06d8373"),
            _svhn_file("test_32x32.mat", "eb5a983be6a315427106f1b164d9cef3"),
        ),
    )
    size = 99_289
    embedder = "snn-embeddingnet:image_size=32,epochs=20,balance=none"
    seen_by = ("LVD", "unknown")
    known = ("537286", "387625", "894721", "382506", "492710")
    parts = {"train": ("train_32x32.mat",), "test": ("test_32x32.mat",)}

    def read(self, part: str, paths: Sequence[Path]) -> Part:
        data = SVHN(paths[0].parent, split=part)
        return data.data.transpose(0, 2, 3, 1), data.labels
