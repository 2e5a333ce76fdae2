"""The handwritten digits that scikit-learn bundles."""

from collections.abc import Iterator
from importlib.metadata import distribution

lazy import numpy as np

import osrbench


class Digits(osrbench.Dataset):
    """1,797 handwritten digits of 8x8 pixels, with 6 to 9 held out. Needs no download."""

    citation = "Alpaydin and Kaynak, Optical Recognition of Handwritten Digits, UCI (1998)"
    licence = "CC BY 4.0"
    size = 1797
    unknown = ("6", "7", "8", "9")
    embedder = "snn-embeddingnet:image_size=28"

    def samples(self, files: osrbench.Files) -> Iterator[osrbench.Sample]:
        # The file that load_digits reads: importing scikit-learn would double a cached run's time.
        path = distribution("scikit-learn").locate_file("sklearn/datasets/data/digits.csv.gz")
        table = np.loadtxt(str(path), delimiter=",", dtype=np.int64)
        images = (table[:, :-1] * 255 // 16).astype(np.uint8).reshape(-1, 8, 8)
        for number, (image, label) in enumerate(zip(images, table[:, -1], strict=True)):
            yield osrbench.Sample(f"digits-{number:04}", str(label), image)
