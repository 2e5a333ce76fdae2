"""PAD-UFES-20."""

from collections.abc import Iterator

import osrbench
from osrbench import Download
from osrbench_plugins.datasets.skin import SkinDataset

HOST = "https://data.mendeley.com"


def _file(name: str, file_id: str, size: int, sha256: str) -> Download:
    url = f"{HOST}/public-files/datasets/zr7vgbcyr2/files/{file_id}/file_downloaded"
    return Download(name, (url,), size, f"sha256:{sha256}")


FILES = (
    _file(
        "metadata.csv",
        "fa850265-57da-48f0-ba3e-998b3e44b1f6",
        316209,
        "14d145235cedb022548257acb0d84dcd949e2c916f65d2baa7c38ed5339e9527",
    ),
    _file(
        "imgs_part_1.zip",
        "1cc2f71f-20a2-412d-b746-a9b9bc20c966",
        1245184680,
        "0ab44f60938bf57445e12f518a8878954cc734e6b0aec6d01194e2d26b4b2dca",
    ),
    _file(
        "imgs_part_2.zip",
        "559a60ed-5504-475d-996c-6a8bc253b5e7",
        1126646990,
        "e2d9a3cbd58e823f5ae33163c48643e7d1b54ae3f9e145f01f8e9f16a363a60b",
    ),
    _file(
        "imgs_part_3.zip",
        "34dcdf8e-e5f1-4b35-aa0b-5135051ff852",
        1220565093,
        "ecc4ef10143a43e1d01cb736773148607a78b530417eb76f2c38ad24bf5d0d2c",
    ),
)
ALL_IN_ONE = Download(
    "zr7vgbcyr2-1.zip", (f"{HOST}/public-api/zip/zr7vgbcyr2/download/1",), 3593344681
)


class PadUfes20(SkinDataset):
    """2,298 smartphone photographs of six kinds of skin lesion, grouped by patient."""

    citation = "Pacheco et al., Data in Brief 32:106221 (2020), doi:10.1016/j.dib.2020.106221"
    licence = "CC BY 4.0"
    folder = "pad-ufes-20"
    markers = ("metadata.csv", "imgs_part_*", "zr7vgbcyr2*", "pad-ufes-20*.zip")
    sources = (FILES, (ALL_IN_ONE,))
    size = 2298
    class_names = frozendict(
        ACK="actinic keratosis",
        BCC="basal cell carcinoma",
        MEL="melanoma",
        NEV="naevus",
        SCC="squamous cell carcinoma",
        SEK="seborrhoeic keratosis",
    )
    dangerous = ("MEL",)
    unknown = ("SEK",)
    breakdowns = ("skin_type",)
    # Every row has these. The other answers are missing from 804 rows, none of which is a cancer.
    safe_inputs = ("age", "region", "itch", "grew", "hurt", "changed", "bleed", "elevation")
    outcomes = ("biopsed",)

    def samples(self, files: osrbench.Files) -> Iterator[osrbench.Sample]:
        # Lesion ids repeat across patients. Every known duplicate lies within one patient.
        columns = ["img_id", "diagnostic", "patient_id"]
        for row in osrbench.read_table(files.table("metadata", columns), columns):
            skin_type = row.get("fitspatrick", "")[:1]  # written as 3.0, 3,0 or 3
            yield self.sample(
                files,
                row,
                row["img_id"],
                row["diagnostic"],
                row["patient_id"],
                skin_type=str(int(skin_type)) if skin_type.isdecimal() else "",
            )
