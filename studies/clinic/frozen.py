"""Measure referral and enrolment on PAD-UFES-20 with no training, in minutes on a CPU.

    python studies/clinic/frozen.py

The features are those of the frozen backbone, on images of half the usual side. They are the same
in every task, so they are computed once. It writes referral.csv and enrolment.csv beside itself.
"""

import contextlib
import tempfile
from pathlib import Path

import enrolment
import numpy as np
import pandas as pd

import osrbench
from osrbench.runner.planning import plan

EMBEDDER = "frozen:image_size=112,precision=float32"
HERE = Path(__file__).resolve().parent


def save_features(file: Path) -> None:
    source = plan({"dataset": "pad-ufes-20", "unknown": "none", "embedder": EMBEDDER}).source
    parts = source.features(0).parts
    rows = pd.concat(source.task.rows(0, name) for name in parts)
    np.savez(
        file,
        embeddings=np.vstack([each.embeddings for each in parts.values()]),
        ids=rows["id"].to_numpy(str),
        labels=rows["label"].to_numpy(str),
        groups=rows["group"].to_numpy(),
    )


def referral(file: Path) -> pd.DataFrame:
    rows = []
    for unknown in ("none", "SEK"):
        [record] = osrbench.run(file, "knn-fusion", unknown=unknown, folds=5, protect="MEL")
        for key in ("named.MEL", "missed.MEL", "referred", "ece", "brier"):
            percent = {end: 100 * value for end, value in record.metrics[key]}
            rows.append({"unknown": unknown, "figure": key, **percent})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        file = Path("pad-ufes-20.npz")
        save_features(file)
        referral(file).to_csv(HERE / "referral.csv", index=False, float_format="%.1f")
        osrbench.new_board("suite", file, unknown="each")
        enrolment.main(["suite", "--protect", "MEL", "--out", str(HERE / "enrolment.csv")])
