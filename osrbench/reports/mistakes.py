"""The test samples that a record got wrong, as a spreadsheet and as pictures."""

import base64
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from osrbench.datasets import decode
from osrbench.datasets.arrays import ArrayManifest
from osrbench.datasets.manifest import Manifest
from osrbench.errors import OsrbenchError
from osrbench.metrics.protected import members
from osrbench.records.cells import text_cell
from osrbench.records.referrals import referred
from osrbench.records.schema import Record
from osrbench.records.store import load_neighbours
from osrbench.reports import originals

PROTECTED, UNKNOWN, REJECTED, WRONG = KINDS = (
    "missed protected",
    "missed unknown",
    "rejected known",
    "wrong class",
)
"""A sample's mistake is the first of these that applies."""
WORST, MOST_PROTECTED, MOST_NEIGHBOURS = 12, 240, 3
GALLERIES = {
    PROTECTED: ("Samples of a protected class, neither named nor referred", MOST_PROTECTED),
    UNKNOWN: ("Held-out samples that were accepted, the least novel first", WORST),
    REJECTED: ("Known samples that were rejected, the most novel first", WORST),
}
THUMBNAIL, NEIGHBOUR = 192, 96
NUMBER = re.compile(r"-?\d+([.,]\d+)?")


class Picture(NamedTuple):
    id: str
    label: str
    jpeg: str
    """In base 64."""


class Case(NamedTuple):
    picture: Picture
    predicted: str
    nearest: list[Picture]
    """Of the training images."""


def mistakes(record: Record, scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each fold's wrong answer, by kind, and the furthest from the threshold first."""
    known, rejected = scores["set"] == "known", scores["rejected"]
    names = [
        name for each in record.protections for name in members(each.name, record.task.classes)
    ]
    protected = scores["label"].isin(names) & scores["set"].isin(["known", "near"])
    tests = [
        protected & ~referred(record, scores),
        ~known & ~rejected,
        known & rejected,
        known & (scores["label"] != scores["predicted"]),
    ]
    table = scores.assign(
        mistake=pd.Categorical.from_codes(np.select(tests, range(len(KINDS)), -1), pd.Index(KINDS)),
        threshold=np.take(record.thresholds, scores["fold"]),
    )
    table = table[(table["part"] == "test") & table["mistake"].notna()]
    table = table.assign(order=-(table["score"] - table["threshold"]).abs())
    shown = ["mistake", "id", "set", "label", "predicted", "rejected", "score", "threshold", "fold"]
    return table.sort_values(["mistake", "order", "id"])[shown].reset_index(drop=True)


def spreadsheet(table: pd.DataFrame, manifest: Manifest | None) -> bytes:
    """With the dataset's own columns, if it is at hand. Their cells stay text."""
    if manifest:
        ids = table["id"].where(table["set"].isin(["known", "near"]))
        own = originals.columns(manifest).reindex(ids).fillna("").reset_index(drop=True)
        table = table.join(own, suffixes=("", "_in_data"))

    def cell(value: object) -> object:
        return text_cell(value) if isinstance(value, str) and not NUMBER.fullmatch(value) else value

    table = table.map(cell).rename(columns=text_cell)
    return table.to_csv(index=False, lineterminator="\n").encode("utf-8-sig")


def _thumbnail(source: decode.Source, size: int) -> str:
    image = decode.read(source, size)
    image.thumbnail((size, size))
    image.info.clear()  # a camera's comments may name the patient
    image.save(stream := io.BytesIO(), "JPEG", quality=85)
    return base64.b64encode(stream.getvalue()).decode()


def _nearest(neighbours: pd.DataFrame | None, rows: pd.DataFrame) -> dict[str, list[str]]:
    """For each id, in the fold of its row."""
    if neighbours is None:
        return {}
    pairs = neighbours.merge(rows[["fold", "id"]]).groupby("id")["neighbour"]
    return {str(name): list(ids.head(MOST_NEIGHBOURS)) for name, ids in pairs}


def galleries(
    record: Record, table: pd.DataFrame, manifest: Manifest
) -> Iterator[tuple[str, list[Case]]]:
    """A caption and cases for each kind of mistake. Far sets are never shown."""
    if isinstance(manifest, ArrayManifest):
        raise OsrbenchError(f"{manifest.name} holds no images. Leave out --images.")
    samples = {s.id: (s.label, s.image) for s in manifest.samples if s.image is not None}

    def picture(name: str, size: int) -> Picture:
        label, source = samples[name]
        return Picture(name, label, _thumbnail(source, size))

    ours, neighbours = table[table["set"].isin(["known", "near"])], load_neighbours(record)
    for kind, (caption, most) in GALLERIES.items():
        rows = ours[ours["mistake"] == kind].drop_duplicates("id")
        nearest, cases = _nearest(neighbours, rows.head(most)), []
        for name, predicted in rows[["id", "predicted"]].head(most).to_numpy():
            # Another copy of a public dataset may lack a training image.
            beside = [picture(each, NEIGHBOUR) for each in nearest.get(name, ()) if each in samples]
            cases.append(Case(picture(name, THUMBNAIL), predicted, beside))
        if cases:
            yield f"{caption} ({len(cases):,} of {len(rows):,})", cases
