"""HAM10000."""

from collections.abc import Iterator

import osrbench
from osrbench import Download
from osrbench_plugins.datasets.skin import SkinDataset


def _file(name: str, file_id: str, size: int, md5: str) -> Download:
    url = f"https://dataverse.harvard.edu/api/access/datafile/{file_id}"
    return Download(name, (url,), size, f"md5:{md5}")


TABLE = _file(
    "HAM10000_metadata", "4338392?format=original", 690218, "8f85fb1aa29d80a2797247e434deb79d"
)
PARTS = (
    _file("HAM10000_images_part_1.zip", "3172585", 1366522108, "4639bfa73ab251610530a97c898e6e46"),
    _file("HAM10000_images_part_2.zip", "3172584", 1403566547, "da43d6cc50f6613013be07e8986b384b"),
)
MIRROR = Download(
    "ISIC2018_Task3_Training_Input.zip",
    ("https://isic-archive.s3.amazonaws.com/challenges/2018/ISIC2018_Task3_Training_Input.zip",),
    2771732744,
    "sha256:4151b6de5e31eb21586732d2dc0df047737501d5f5333cb52b071ad704364cc0",
)

# One lesion under two lesion ids: Abhishek, Jain and Hamarneh, Sci Data 12:196 (2025).
_PAIRS = """
    33481/33421 33556/32634 29152/33173 29036/27027 27820/28209 27689/32647
    30906/24879 33391/34186 25226/30074 26087/25664 24736/29748 24770/27811
    27162/29061 24602/32283 29625/24629 30000/31392 24437/31299 33374/33417
"""
DUPLICATES = tuple((f"ISIC_00{pair[:5]}", f"ISIC_00{pair[6:]}") for pair in _PAIRS.split())


class Ham10000(SkinDataset):
    """10,015 dermoscopic images of seven kinds of skin lesion, grouped by lesion."""

    citation = (
        "Tschandl, Rosendahl and Kittler, Sci Data 5:180161 (2018), doi:10.1038/sdata.2018.161; "
        "ViDIR Group, Medical University of Vienna"
    )
    licence = "CC BY-NC 4.0"
    folder = "ham10000"
    markers = ("ham10000_*", "dataverse_files.zip", "skin-cancer-mnist-ham10000.zip")
    sources = ((TABLE, *PARTS), (TABLE, MIRROR))
    size = 10015
    class_names = frozendict(
        akiec="actinic keratosis or intraepithelial carcinoma",
        bcc="basal cell carcinoma",
        bkl="benign keratosis",
        df="dermatofibroma",
        mel="melanoma",
        nv="melanocytic naevus",
        vasc="vascular lesion",
    )
    dangerous = ("mel",)
    unknown = ("vasc",)
    duplicates = DUPLICATES
    safe_inputs = ("age", "sex", "localization")
    outcomes = ("dx_type", "dataset")  # each source collected its own kinds of lesion

    def samples(self, files: osrbench.Files) -> Iterator[osrbench.Sample]:
        columns = ["image_id", "dx", "lesion_id"]
        for row in osrbench.read_table(files.table(TABLE.name, columns), columns):
            yield self.sample(files, row, row["image_id"], row["dx"], row["lesion_id"])
