"""All that can be checked about one record, from its files alone."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from osrbench.errors import OsrbenchError, a_few
from osrbench.metrics import bootstrap
from osrbench.metrics.confusion import confusion
from osrbench.metrics.figures import Figures
from osrbench.metrics.threshold import calibrate
from osrbench.records.entry import name_for, prefix
from osrbench.records.schema import Record, Setup
from osrbench.records.store import checksum, load_projection, load_record, load_scores
from osrbench.storage import cache
from osrbench.storage.hashing import digest

TOLERANCE = 1e-9
IDENTITY = ["fold", "part", "set", "id", "label", "group"]
EDITED = "Its settings have been edited: they do not give its hashes."

type Rules = Callable[[Record, pd.DataFrame], Iterable[str]]


@dataclass(frozen=True, eq=False)
class VerifiedRecord:
    """A record that has passed, with what was read and computed on the way."""

    record: Record
    scores: pd.DataFrame
    rounds: Figures
    """Each metric on the table itself, then in each bootstrap round."""

    @cached_property
    def samples(self) -> str:
        """Equal for records whose bootstrap rounds draw the same samples of the dataset."""
        rows = self.scores[self.scores["set"].isin(["known", "near"])][IDENTITY]
        return digest(rows.sort_values(["fold", "id"]).to_dict("list"))


def _is_unedited(record: Record) -> bool:
    if record.schema_version > 1:
        named = record.name.startswith(name_for(record, record.detector))
        return named and record.checksum == checksum(record)
    # Version 1 has no checksum, and its name hashes all that was known before training.
    fitted = {"chosen", "linear_probe", "calibrated"}
    fields = record.model_dump(
        mode="json",
        include={*Setup.model_fields, "detector"},
        exclude={"embedder": fitted, "detector": fitted},
        exclude_unset=True,
    )
    detector = fields.pop("detector")
    hashed = digest(fields, detector, record.metric_version)[:12]
    return record.name == prefix(record, record.detector) + hashed


def _fields(record: Record) -> Iterator[str]:
    if record.metric_version != bootstrap.METRIC_VERSION:
        yield f"Its metric_version is {record.metric_version}, which this osrbench cannot compute."
    if {len(record.thresholds), len(record.task.counts)} != {record.protocol.options.folds}:
        yield "It must have one threshold and one set of counts a fold."
    sets = ["known", "near", *(far.name for far in record.far)]
    if any(len(set(names)) < len(names) for names in (sets, record.task.classes)):
        yield "It names a class or a set twice."


def _rows(record: Record, scores: pd.DataFrame) -> Iterator[str]:
    expected: dict[Hashable, int] = {}
    for fold, counts in enumerate(record.task.counts):
        tested = {"known": counts.known, "near": counts.near} | {f.name: f.size for f in record.far}
        expected |= {(fold, "test", name): size for name, size in tested.items() if size}
        expected[fold, "validation", "known"] = counts.validation
    found = scores.groupby(["fold", "part", "set"]).size().to_dict()
    if found != expected or not all(counts.known for counts in record.task.counts):
        yield "Its scores table does not have the number of samples that it states."
    if scores.duplicated(["fold", "set", "id"]).any():
        yield "Its scores table has a sample twice in one fold."
    classes, unknown = record.task.classes, record.protocol.options.unknown
    for name, labels in (("known", classes), ("near", unknown)):
        if not scores["label"][scores["set"] == name].isin(labels).all():
            yield f"Its {name} samples have labels that are not {name} classes."
    ranks = [scores[name] for name in ("predicted", "second", "third")]
    allowed = [classes, classes, classes if len(classes) > 2 else [""]]
    if any((a == b).any() for a, b in itertools.combinations(ranks, 2)) or not all(
        rank.isin(names).all() for rank, names in zip(ranks, allowed, strict=True)
    ):
        yield "Its three likeliest classes must be known, and differ from each other."
    if not np.isfinite(scores["score"]).all():
        yield "It has NaN or infinite scores."


def _decisions(record: Record, scores: pd.DataFrame) -> Iterator[str]:
    validation = scores[scores["part"] == "validation"]
    for fold, stated in enumerate(record.thresholds if record.detector.calibrated else ()):
        known = validation["score"][validation["fold"] == fold].to_numpy()
        if (found := calibrate(known, record.protocol.options.reject_rate)) != stated:
            yield f"The threshold of fold {fold} is {stated!r}, and its scores give {found!r}."
    if (scores["rejected"] != (scores["score"] > np.take(record.thresholds, scores["fold"]))).any():
        yield "The column rejected does not follow from the scores and the thresholds."
    if record.confusion.model_dump() != confusion(scores, record.task.classes):
        yield "The confusion matrix does not follow from the scores."


def _metrics(record: Record, found: Mapping[str, Mapping[str, float]]) -> Iterator[str]:
    if odd := sorted(record.metrics.keys() ^ found.keys()):
        yield f"It lacks metrics that its scores give, or has others: {a_few(odd)}."
    wrong = [
        f"{key} {end} is {stated:.6g}, not {found[key][end]:.6g}"
        for key, metric in record.metrics.items()
        for end, stated in metric
        if key in found and not abs(stated - found[key][end]) <= TOLERANCE
    ]
    if wrong:
        yield f"Its metrics do not follow from its scores: {a_few(wrong, 3)}."


def _rounds(record: Record, scores: pd.DataFrame, cached: bool) -> Figures:
    rate, fixed = record.protocol.options.reject_rate, record.fixed_thresholds

    def compute() -> Figures:
        return bootstrap.replicates(scores, rate, fixed)

    key = digest(record.scores_hash, rate, fixed, bootstrap.METRIC_VERSION)
    return cache.arrays("rounds", key, compute) if cached else compute()


def verify_record(
    folder: Path, cached: bool = False, rules: Rules = lambda *_: ()
) -> VerifiedRecord:
    """Raises an error with the problems of the first stage that has any.

    With `cached`, the bootstrap of a scores file that was seen before is not run again.
    `rules` names further problems, such as those of a board.
    """

    def refuse(*stages: Iterable[str]) -> None:
        if problems := [f"{folder}: {problem}" for problem in itertools.chain(*stages)]:
            raise OsrbenchError(*problems)

    record = load_record(folder)
    refuse(_fields(record))
    scores = load_scores(record)
    load_projection(record)
    refuse(rules(record, scores), _rows(record, scores))
    refuse(_decisions(record, scores))
    rounds = _rounds(record, scores, cached)
    refuse(_metrics(record, bootstrap.summarise(rounds, scores[scores["part"] == "test"])))
    refuse([] if _is_unedited(record) else [EDITED])
    return VerifiedRecord(record, scores, rounds)
