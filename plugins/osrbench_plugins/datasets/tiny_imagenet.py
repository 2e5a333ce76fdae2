"""Tiny-ImageNet: 200 of ImageNet's classes at 64 pixels."""

from collections.abc import Iterator

import osrbench
from osrbench_plugins.datasets.classic import NATURAL_IMAGES, Split, Standard

ARCHIVE = osrbench.Download(
    "tiny-imagenet-200.zip",
    ("http://cs231n.stanford.edu/tiny-imagenet-200.zip",),
    checksum="md5:90528d7ca1a48142e341f4ef8d21d0de",
)
CLASSES = """
    n01443537 n01629819 n01641577 n01644900 n01698640 n01742172 n01768244 n01770393 n01774384
    n01774750 n01784675 n01855672 n01882714 n01910747 n01917289 n01944390 n01945685 n01950731
    n01983481 n01984695 n02002724 n02056570 n02058221 n02074367 n02085620 n02094433 n02099601
    n02099712 n02106662 n02113799 n02123045 n02123394 n02124075 n02125311 n02129165 n02132136
    n02165456 n02190166 n02206856 n02226429 n02231487 n02233338 n02236044 n02268443 n02279972
    n02281406 n02321529 n02364673 n02395406 n02403003 n02410509 n02415577 n02423022 n02437312
    n02480495 n02481823 n02486410 n02504458 n02509815 n02666196 n02669723 n02699494 n02730930
    n02769748 n02788148 n02791270 n02793495 n02795169 n02802426 n02808440 n02814533 n02814860
    n02815834 n02823428 n02837789 n02841315 n02843684 n02883205 n02892201 n02906734 n02909870
    n02917067 n02927161 n02948072 n02950826 n02963159 n02977058 n02988304 n02999410 n03014705
    n03026506 n03042490 n03085013 n03089624 n03100240 n03126707 n03160309 n03179701 n03201208
    n03250847 n03255030 n03355925 n03388043 n03393912 n03400231 n03404251 n03424325 n03444034
    n03447447 n03544143 n03584254 n03599486 n03617480 n03637318 n03649909 n03662601 n03670208
    n03706229 n03733131 n03763968 n03770439 n03796401 n03804744 n03814639 n03837869 n03838899
    n03854065 n03891332 n03902125 n03930313 n03937543 n03970156 n03976657 n03977966 n03980874
    n03983396 n03992509 n04008634 n04023962 n04067472 n04070727 n04074963 n04099969 n04118538
    n04133789 n04146614 n04149813 n04179913 n04251144 n04254777 n04259630 n04265275 n04275548
    n04285008 n04311004 n04328186 n04356056 n04366367 n04371430 n04376876 n04398044 n04399382
    n04417672 n04456115 n04465501 n04486054 n04487081 n04501370 n04507155 n04532106 n04532670
    n04540053 n04560804 n04562935 n04596742 n04597913 n06596364 n07579787 n07583066 n07614500
    n07615774 n07695742 n07711569 n07715103 n07720875 n07734744 n07747607 n07749582 n07753592
    n07768694 n07871810 n07873807 n07875152 n07920052 n09193705 n09246464 n09256479 n09332890
    n09428293 n12267677
""".split()  # noqa: SIM905
"""WordNet ids, in the order of the class numbers. Some copies add others, which are left out."""
KNOWN = (
    "108 147 17 58 193 123 72 144 75 167 134 14 81 171 44 197 152 66 1 133",
    "198 161 91 59 57 134 61 184 90 35 29 23 199 38 133 19 186 18 85 67",
    "177 0 119 26 78 80 191 46 134 92 31 152 27 60 114 50 51 133 162 93",
    "98 36 158 177 189 157 170 191 82 196 138 166 43 13 152 11 75 174 193 190",
    "95 6 145 153 0 143 31 23 189 81 20 21 89 26 36 170 102 177 108 169",
)
"""Each split's known class numbers, as in Vaze et al. (ICLR 2022)."""
TRAINING_IMAGES = 500


class TinyImageNet(Standard):
    """110,000 photographs in 200 classes, with five standard class splits that know 20."""

    citation = "Le and Yang, Tiny ImageNet Visual Recognition Challenge, Stanford CS231n (2015)"
    licence = "ImageNet's terms: non-commercial research and education"
    folder = "tiny-imagenet"
    markers = ("tiny-imagenet-200*", "wnids.txt")
    sources = ((ARCHIVE,),)
    size = 110_000
    embedder = "snn-embeddingnet:image_size=64,epochs=20"
    seen_by = NATURAL_IMAGES

    split: Split = 0
    """Which of the five standard sets of known classes to use."""

    def validate(self) -> None:
        known = KNOWN[self.split].split()
        self.unknown = [name for number, name in enumerate(CLASSES) if str(number) not in known]

    def official(self, files: osrbench.Files) -> Iterator[osrbench.Sample]:
        # The official test images have no labels, so the field tests on the validation images.
        table = files.find("val_annotations.txt").read_text("utf-8-sig", "replace")
        for label in CLASSES:
            for name in (f"{label}_{number}" for number in range(TRAINING_IMAGES)):
                yield osrbench.Sample(name, label, files.image(name), split="train")
        for fields in map(str.split, table.splitlines()):
            if len(fields) > 1 and fields[1] in CLASSES:
                name = fields[0].partition(".")[0]
                yield osrbench.Sample(name, fields[1], files.image(name), split="test")
