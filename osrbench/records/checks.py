"""What may be wrong with a record's fields, rows, decisions and metrics."""

import itertools
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from osrbench.errors import a_few
from osrbench.metrics import bootstrap
from osrbench.metrics.columns import Columns
from osrbench.metrics.confusion import confusion
from osrbench.metrics.threshold import calibrate
from osrbench.records.schema import Record

TOLERANCE = 1e-9


def fields(record: Record) -> Iterator[str]:
    if record.metric_version != bootstrap.METRIC_VERSION:
        yield f"Its metric_version is {record.metric_version}, which this osrbench cannot compute."
    if {len(record.thresholds), len(record.task.counts)} != {record.protocol.options.folds}:
        yield "It must have one threshold and one set of counts a fold."
    sets = ["known", "near", *(far.name for far in record.far)]
    if any(len(set(names)) < len(names) for names in (sets, record.task.classes)):
        yield "It names a class or a set twice."


def rows(record: Record, table: Columns) -> Iterator[str]:
    sets, folds = ["known", "near", *(far.name for far in record.far)], len(record.task.counts)
    kind = np.where(table.test, table.places("set", sets), -1)
    kind[table.known & table.has("part", "validation")] = len(sets)
    far = [each.size for each in record.far]
    expected = [n for c in record.task.counts for n in (c.known, c.near, *far, c.validation)]
    if (
        ((kind < 0) | (table.fold < 0) | (table.fold >= folds)).any()
        or np.bincount(table.fold * (len(sets) + 1) + kind, None, len(expected)).tolist()
        != expected
        or not all(counts.known for counts in record.task.counts)
    ):
        yield "Its scores table does not have the number of samples that it states."
    ids = table.scores["id"].array.factorize()[0]
    samples = np.sort((table.fold * len(sets) + table.places("set", sets)) * len(ids) + ids)
    if (samples[1:] == samples[:-1]).any():
        yield "Its scores table has a sample twice in one fold."
    classes, unknown = record.task.classes, record.protocol.options.unknown
    for name, labels in (("known", classes), ("near", unknown)):
        if not table.has("label", *labels)[table.has("set", name)].all():
            yield f"Its {name} samples have labels that are not {name} classes."
    ranks = [table.places(name, classes) for name in ("predicted", "second")]
    ranks += [
        table.places("third", classes) if len(classes) > 2 else 3 * table.has("third", "") - 1
    ]
    if np.min(ranks, initial=0) < 0 or any(
        (a == b).any() for a, b in itertools.combinations(ranks, 2)
    ):
        yield "Its three likeliest classes must be known, and differ from each other."
    if not np.isfinite(table.score).all():
        yield "It has NaN or infinite scores."


def decisions(record: Record, table: Columns) -> Iterator[str]:
    for fold, stated in enumerate(record.thresholds if record.detector.calibrated else ()):
        known = table.score[~table.test & (table.fold == fold)]
        if (found := calibrate(known, record.protocol.options.reject_rate)) != stated:
            yield f"The threshold of fold {fold} is {stated!r}, and its scores give {found!r}."
    rejected = table.score > np.take(record.thresholds, table.fold)
    if (table.scores["rejected"].to_numpy() != rejected).any():
        yield "The column rejected does not follow from the scores and the thresholds."
    if dict(record.confusion) != confusion(table, record.task.classes):
        yield "The confusion matrix does not follow from the scores."


def metrics(
    record: Record, found: Mapping[str, Mapping[str, float]], stated: Iterable[str]
) -> Iterator[str]:
    if odd := sorted(found.keys() ^ stated):
        yield f"It lacks metrics that its scores give, or has others: {a_few(odd)}."
    wrong = [
        f"{key} {end} is {getattr(metric, end):.6g}, not {value:.6g}"
        for key, metric in record.metrics.items()
        for end, value in found.get(key, {}).items()
        if not abs(getattr(metric, end) - value) <= TOLERANCE
    ]
    if wrong:
        yield f"Its metrics do not follow from its scores: {a_few(wrong, 3)}."
