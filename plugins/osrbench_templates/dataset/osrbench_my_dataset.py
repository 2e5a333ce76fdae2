from collections.abc import Iterator

import numpy as np

import osrbench

COLOURS = {"red": (150, 0, 0), "green": (0, 150, 0), "blue": (0, 0, 150), "grey": (70, 70, 70)}


class MyDataset(osrbench.Dataset):
    """Generated squares in four colours, with grey held out.

    For real images, set `folder` and `sources`, read a table with
    `osrbench.read_table(files.find("labels.csv"), [...])`, and pass `files.image(id)` as the image.
    """

    licence = "CC0 1.0"
    unknown = ("grey",)
    embedder = "snn-embeddingnet:image_size=16,epochs=10"

    def samples(self, files: osrbench.Files) -> Iterator[osrbench.Sample]:
        random = np.random.default_rng(0)
        for label, colour in COLOURS.items():
            for number in range(100):
                pixels = (random.integers(0, 100, (16, 16, 3)) + colour).astype(np.uint8)
                yield osrbench.Sample(f"{label}-{number}", label, pixels)
