"""OpenOOD's benchmarks, read from its image lists: lines of a relative path and a class number."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import ClassVar, Literal

import osrbench
from osrbench_plugins.datasets.classic import NATURAL_IMAGES

NEAR = {
    "cifar10": ("cifar100", "tin"),
    "cifar100": ("cifar10", "tin"),
    "imagenet200": ("ssb_hard", "ninco"),
    "imagenet": ("ssb_hard", "ninco"),
}
"""The near sets of each benchmark, in version 1.5."""
PARTS = {"train": "train", "val": "validation", "test": "test"}
IMAGE_FOLDERS = ("images_classic", "images_largescale")


class Lists(osrbench.Dataset):
    citation = "Zhang et al., OpenOOD v1.5, arXiv:2306.09301"
    licence = "that of each dataset in it"
    folder = "openood"
    markers = ("benchmark_imglist",)
    seen_by = NATURAL_IMAGES

    benchmark: Literal["cifar10", "cifar100", "imagenet200", "imagenet"] | None = None
    """Whose lists to read. It must be given, since each benchmark filters the unknowns anew."""

    def listed(
        self, files: osrbench.Files, *names: str, split: str = "test", label: str | None = None
    ) -> Iterator[osrbench.Sample]:
        """The images in the list of one of these names. A `label` replaces the class numbers."""
        if self.benchmark is None:
            raise osrbench.OsrbenchError(
                f"Say which of OpenOOD's benchmarks to read, as in openood:benchmark=cifar10, and "
                f"do so for each far set too. They are {', '.join(NEAR)}."
            )
        folder = files.folder / "benchmark_imglist" / self.benchmark
        table = next((folder / name for name in names if (folder / name).is_file()), None)
        if table is None:
            raise osrbench.OsrbenchError(
                f"There is no {folder / names[0]}. Download the benchmark with OpenOOD's own "
                "script, and point --data-dir at the folder that holds benchmark_imglist."
            )
        for name, number in _lines(table):
            places = (files.folder / images / name for images in IMAGE_FOLDERS)
            image = next(filter(Path.is_file, places), None)
            yield osrbench.Sample(name, label or number, image, split=split)


def _lines(table: Path) -> Iterator[tuple[str, str]]:
    for count, line in enumerate(table.read_text("utf-8-sig", "replace").splitlines(), 1):
        name, _, number = line.strip().rpartition(" ")
        path = PureWindowsPath(name)  # reads both kinds of separator, and drive letters
        inside = name and not path.anchor and ".." not in path.parts
        if inside and number.removeprefix("-").isdecimal():
            yield name, number
        elif line.strip():
            raise osrbench.OsrbenchError(
                f"Line {count} of {table} is not a path inside the image folder and a class number."
            )


class OpenOod(Lists):
    """A benchmark of OpenOOD, with each of its near sets as one unknown class."""

    embedder = "frozen"

    def validate(self) -> None:
        self.unknown = NEAR.get(self.benchmark or "", ())

    def samples(self, files: osrbench.Files) -> Iterator[osrbench.Sample]:
        for prefix, split in PARTS.items():
            yield from self.listed(files, f"{prefix}_{self.benchmark}.txt", split=split)
        for name in self.unknown:
            yield from self.listed(files, f"test_{name}.txt", label=name)


class FarSet(Lists):
    spellings: ClassVar[tuple[str, ...]]
    """What the benchmarks call it."""

    def samples(self, files: osrbench.Files) -> Iterator[osrbench.Sample]:
        names = [f"test_{name}.txt" for name in self.spellings]
        return self.listed(files, *names, label=self.spellings[0])


class Mnist(FarSet):
    """OpenOOD's far set of handwritten digits, for its CIFAR benchmarks."""

    spellings = ("mnist",)


class Svhn(FarSet):
    """OpenOOD's far set of house numbers, for its CIFAR benchmarks."""

    spellings = ("svhn",)


class Places365(FarSet):
    """OpenOOD's far set of scenes, for its CIFAR benchmarks."""

    spellings = ("places365",)


class Textures(FarSet):
    """OpenOOD's far set of textures, for all its benchmarks."""

    spellings = ("textures", "texture")


class INaturalist(FarSet):
    """OpenOOD's far set of plants, for its ImageNet benchmarks."""

    spellings = ("inaturalist",)


class OpenImageO(FarSet):
    """OpenOOD's far set from Open Images, for its ImageNet benchmarks."""

    spellings = ("openimage_o",)
