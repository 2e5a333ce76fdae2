"""The tables of docs/clinic.md, from the records here, the PAD-UFES-20 suite and enrolment.csv."""

from pathlib import Path

import pandas as pd

import osrbench
from osrbench.reports.wording import figure
from studies.headline import BOARDS, published


def five_folds():
    counted = "Melanomas named", "Referred", "Missed"
    yield "Data", "Detector", *counted, "Share missed", "All samples referred", "ECE"
    for folder in sorted(Path(__file__).with_name("records").iterdir()):
        record = osrbench.load_record(folder)
        [counts] = record.protections
        yield (
            record.dataset.name.upper(),
            f"`{record.detector.name}`",
            *map(str, (counts.named, counts.referred, counts.missed)),
            *(figure(record.metrics[key]) for key in (f"missed.{counts.name}", "referred", "ece")),
        )


def referral():
    yield "Held out", "Melanomas named", "Referred", "Missed", "All samples referred", "ECE"
    for board in sorted((BOARDS / "skin/pad-ufes-20").glob("*/board.json")):
        record = published(board.parent, "snn-dinov2", "knn-fusion")
        [counts] = record.protections
        shares = (figure(record.metrics[key]) for key in ("referred", "ece"))
        yield board.parent.name, *map(str, (counts.named, counts.referred, counts.missed)), *shares


def enrolment():
    table = pd.read_csv(Path(__file__).with_name("enrolment.csv"))
    table = table.query("space == 'features' and task == 'mean'")
    table["text"] = [f"{r.value} ({r.low} to {r.high})" for r in table.itertuples()]
    figures = {
        "recall": "Recall of the enrolled class",
        "old_top1_change": "Change in the old classes' top-1",
        "protected_missed_change": "Change in melanomas missed",
    }
    yield "Embedder", "Photos", *figures.values()
    for (name, photos), rows in table.groupby(["embedder", "photos"], sort=False):
        yield f"`{name}`" * (photos == 1), str(photos), *rows.set_index("figure").text[[*figures]]


TABLES = (five_folds, referral, enrolment)
