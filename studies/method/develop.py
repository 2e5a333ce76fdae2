"""Run the development tasks, which hold no SEK and no vasc: python studies/method/develop.py"""

import tempfile
from pathlib import Path

import pandas as pd

import osrbench
from osrbench.datasets.loading import load_manifest

RECORDS = Path(__file__).parent / "records"
HELD_OUT = ("NEV", "SCC", "df", "bkl")
START = (
    "snn-dinov2:learning_rate=1e-4,head_rate_factor=10,epochs=6,balance=weights,views=3,"
    "token_drop=0.5"
)
RECIPES = (
    "snn-dinov2",
    START,
    "snn-dinov2:views=1",
    "snn-dinov2:learning_rate=1e-4,head_rate_factor=10",
    "snn-dinov2:balance=weights",
)
DETECTORS = (
    "knn-fusion",
    "knn-fusion:density=0",
    "knn-fusion:shrinkage=none",
    "knn-fusion:embedding_weight=0",
    "knn-fusion:embedding_weight=1",
    "knn-fusion:k=1",
    "knn-fusion:softmax_weight=0",
    "knn-radius",
)


def quarter_of_ham(folder):
    """Every fourth lesion, and all of the small class df, as a table."""
    rows = [(s.image, s.label, s.group) for s in load_manifest("ham10000").samples]
    table = pd.DataFrame(rows, columns=["path", "label", "group"])
    kept = (table.group.str[-7:].astype(int) % 4 == 0) | (table.label == "df")
    path = Path(folder, "ham10000-quarter.csv")
    table[kept & (table.label != "vasc")].to_csv(path, index=False)
    return path


def develop(recipe, unknown, folder):
    pad = unknown.isupper()
    osrbench.run(
        "pad-ufes-20" if pad else quarter_of_ham(folder),
        DETECTORS if recipe == RECIPES[0] else DETECTORS[0],
        embedder=recipe,
        exclude=["SEK"] if pad else [],
        unknown=unknown,
        out=RECORDS,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for recipe in RECIPES:
            for unknown in HELD_OUT:
                develop(recipe, unknown, folder)
