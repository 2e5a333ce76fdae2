"""The training set of the ISIC 2019 challenge."""

import re
from collections.abc import Iterator

import osrbench
from osrbench import Download
from osrbench_plugins.datasets.ham10000 import DUPLICATES
from osrbench_plugins.datasets.skin import SkinDataset

HOSTS = (
    "https://isic-archive.s3.amazonaws.com/challenges/2019",
    "https://isic-challenge-data.s3.amazonaws.com/2019",
)


def _file(part: str, size: int, sha256: str) -> Download:
    name = f"ISIC_2019_Training_{part}"
    return Download(name, tuple(f"{host}/{name}" for host in HOSTS), size, f"sha256:{sha256}")


FILES = (
    _file(
        "GroundTruth.csv",
        1291479,
        "aa88e9638fe4df9ef330dc4ba22fa4bd475c44af692fffb870c73091ab25cdcd",
    ),
    _file(
        "Metadata.csv", 1214351, "d93994a8ed201d474de9a7af7e17ec30929cbc4a5220659ecbde17cbe83e9316"
    ),
    _file(
        "Input.zip", 9771618190, "5075020b720c8f1b9b7f3ff85326c55ce0435e5906c41fbd338994feef886df1"
    ),
)


class Isic2019(SkinDataset):
    """25,331 dermoscopic images of eight kinds of skin lesion, HAM10000 among them."""

    citation = (
        "Tschandl, Rosendahl and Kittler, Sci Data 5:180161 (2018); Codella et al., "
        "arXiv:1710.05006; Hernández-Pérez et al., Sci Data 11:641 (2024)"
    )
    licence = "CC BY-NC 4.0"
    folder = "isic2019"
    markers = ("isic_2019_*", "isic-2019*.zip")
    sources = (FILES,)
    size = 25331
    class_names = frozendict(
        AK="actinic keratosis",
        BCC="basal cell carcinoma",
        BKL="benign keratosis",
        DF="dermatofibroma",
        MEL="melanoma",
        NV="melanocytic naevus",
        SCC="squamous cell carcinoma",
        VASC="vascular lesion",
    )
    dangerous = ("MEL",)
    unknown = ("VASC",)
    duplicates = DUPLICATES

    def samples(self, files: osrbench.Files) -> Iterator[osrbench.Sample]:
        columns = [name.lower() for name in self.class_names]
        truth = files.table("ISIC_2019_Training_GroundTruth", ["image", *columns])
        metadata = files.table("ISIC_2019_Training_Metadata", ["image", "lesion_id"])
        details = {r["image"]: r for r in osrbench.read_table(metadata, ["image"], ["lesion_id"])}
        for row in osrbench.read_table(truth, ["image", *columns]):
            marked = [c for c in columns if not re.fullmatch(r"0([.,]0*)?([eE][-+]?\d+)?", row[c])]
            if len(marked) != 1:
                raise osrbench.OsrbenchError(f"{row.where}: exactly one class must be marked.")
            more = details.get(row["image"], osrbench.Row())
            if "lesion_id" not in more:
                raise osrbench.OsrbenchError(f"{metadata} gives no lesion_id for {row['image']}.")
            yield self.sample(files, row, row["image"], marked[0], more["lesion_id"], **more)
