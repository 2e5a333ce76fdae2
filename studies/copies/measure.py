"""How well copies are found: python studies/copies/measure.py recall|merges|time DATASET..."""

import io
import sys
import time

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance

from osrbench.datasets import decode
from osrbench.datasets.copies import copy_numbers
from osrbench.datasets.images import Images
from osrbench.datasets.loading import load_manifest

ALTERED = 300
random = np.random.default_rng(0)


def encoded(image, quality):
    image.save(stream := io.BytesIO(), "JPEG", quality=quality)
    return stream.getvalue()


def halved(image):
    return image.resize((image.width // 2, image.height // 2))


def posed(image):
    return image.transpose(random.integers(7))


def brightened(image, factor):
    return ImageEnhance.Brightness(image).enhance(factor)


def cut(image, share):
    x, y = (round(share * side) for side in image.size)
    return image.crop((x, y, image.width - x, image.height - y))


CHANGES = {
    "half the size": halved,
    "stretched to 64x64": lambda image: image.resize((64, 64)),
    "JPEG quality 50": lambda image: encoded(image, 50),
    "JPEG quality 20": lambda image: encoded(image, 20),
    "JPEG quality 10": lambda image: encoded(image, 10),
    "mirrored or quarter turns": posed,
    "turned by 3 degrees": lambda image: image.rotate(3, Image.Resampling.BILINEAR),
    "turned by 10 degrees": lambda image: image.rotate(10, Image.Resampling.BILINEAR),
    "20% brighter": lambda image: brightened(image, 1.2),
    "25% less contrast": lambda image: ImageEnhance.Contrast(image).enhance(0.75),
    "halved, posed, 10% brighter, quality 50": lambda image: encoded(
        brightened(posed(halved(image)), 1.1), 50
    ),
    "2% cut from each side": lambda image: cut(image, 0.02),
    "10% cut from each side": lambda image: cut(image, 0.1),
}


def recall(manifest):
    """Each change is searched alone among the whole dataset, so that no other copy helps."""
    rows = random.choice(len(manifest.samples), ALTERED, replace=False)
    originals = [decode.read(manifest.samples[row].image) for row in rows]
    for name, change in CHANGES.items():
        changed = Images.of([change(image) for image in originals], 0)
        ours, theirs = copy_numbers(manifest.images(0), changed)
        print(f"{manifest.name}, {name}: {(ours[rows] == theirs).mean():.1%}", flush=True)


def merges(manifest):
    """The sets of copies that the dataset's own groups would have kept apart."""
    [numbers] = copy_numbers(manifest.images(0))
    groups = [sample.group or sample.id for sample in manifest.samples]
    table = manifest.table.assign(group=groups, photo=numbers)
    sets = [rows for _, rows in table[table.duplicated("photo", keep=False)].groupby("photo")]
    across = [rows for rows in sets if rows["group"].nunique() > 1]
    sizes = pd.Series([len(rows) for rows in sets]).value_counts().to_dict()
    print(f"{manifest.name}: sets of copies by size {sizes}, {len(across)} across groups")
    declared = {frozenset(pair) for pair in manifest.dataset.duplicates}
    for rows in across:
        print(*rows["id"], "(declared)" if frozenset(rows["id"]) in declared else "")


def cost(manifest):
    """Processor time. Larger collections are made of mosaics, each from four images."""
    images = manifest.images(0)
    start = time.process_time()
    copy_numbers(images)
    print(f"{manifest.name}: {time.process_time() - start:.1f} s, if the cache was empty")
    tiles = images.thumbnails()[:, 8:24, 8:24]
    for count in (10_000, 100_000):
        four = tiles[random.integers(len(tiles), size=(count, 2, 2))]
        mosaics = Images.of(list(four.transpose(0, 1, 3, 2, 4).reshape(count, 32, 32)), 0)
        start = time.process_time()
        copy_numbers(mosaics)
        print(f"{count:,} mosaics: {time.process_time() - start:.1f} s")


if __name__ == "__main__":
    for name in sys.argv[2:]:
        {"recall": recall, "merges": merges, "time": cost}[sys.argv[1]](load_manifest(name))
