"""What became of the samples of a record's protected classes."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from osrbench.console import say
from osrbench.metrics import catalogue
from osrbench.metrics.columns import Columns, Scores
from osrbench.metrics.protected import members
from osrbench.metrics.referral import Referral, groups_needed
from osrbench.records.protection import wanted
from osrbench.records.schema import Protection, Record


def _as_measured(
    table: Columns, thresholds: Sequence[float]
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """The weights and the thresholds of the one round that is the table itself."""
    weights = np.ones((table.groups[0].max() + 1, 1), np.int16)
    return weights, dict(enumerate(np.array(thresholds)[:, None]))


def protections(scores: Scores, thresholds: Sequence[float]) -> Iterator[Protection]:
    """From a scores table, and each fold's threshold for rejection."""
    table = Columns.of(scores)
    referral, (weights, limits) = Referral.of(table), _as_measured(table, thresholds)
    counts = referral.counts(weights, limits) if referral.protected else {}
    for each in referral.protected:
        total, named, missed = (counts[f"{n}.{each.name}"][0] for n in ("all", "named", "missed"))
        folds = {} if each.fixed == np.inf else limits
        calibrated = limits if each.fixed is None else {}
        validation = [each.member & ~table.test & (table.fold == fold) for fold in calibrated]
        yield Protection(
            name=each.name,
            rate=each.rate,
            thresholds=[referral.thresholds(each, n, weights, at)[0] for n, at in folds.items()],
            groups=[len(np.unique(table.groups[0][rows])) for rows in validation],
            named=named,
            referred=total - named - missed,
            missed=missed,
        )


def referred(record: Record, scores: pd.DataFrame) -> np.ndarray:
    """Which rows of a record's whole scores table are referred. Far sets have no probabilities."""
    found = scores["rejected"].to_numpy().copy()
    for each in record.protections:
        found |= scores["predicted"].isin(members(each.name, record.task.classes)).to_numpy()
        if each.thresholds:
            found |= scores[each.column].to_numpy() >= np.take(each.thresholds, scores["fold"])
    return found


def checkable(record: Record, table: Columns) -> Record:
    """The record without the figures whose probabilities it left on its board."""
    if "brier" in table.scores or not record.probabilities_hash:
        return record
    say(
        f"{record.folder} is off its board, which holds its probabilities. Its calibration and "
        "referral figures are unchecked, and left out."
    )
    kinds = {key: catalogue.MEASURES.get(catalogue.parse(key).name) for key in record.metrics}
    apart = {k for k, kind in kinds.items() if kind and kind.about in ("calibration", "referral")}
    metrics = {key: metric for key, metric in record.metrics.items() if key not in apart}
    return record.model_copy(
        update={"metrics": metrics, "protections": [], "probabilities_hash": None}
    )


def problems(record: Record, table: Columns) -> Iterator[str]:
    """For `verify`."""
    if not record.probabilities_hash:
        yield from ["It states referrals, and has no probabilities."] * bool(record.protections)
        return
    columns = ["confidence", "brier", *(each.column for each in record.protections)]
    if not all((np.abs(table.scores[name].to_numpy() - 0.5) <= 0.5).all() for name in columns):
        yield "Its probabilities must be from 0 to 1."
    elif {each.name: each.rate for each in record.protections} != wanted(record):
        yield "It does not protect the classes that its settings name."
    elif record.protections and record.protections != [*protections(table, record.thresholds)]:
        yield "Its referrals do not follow from the scores."


def shortfall(name: str, rate: float, groups: int) -> list[str]:
    """Says so if these validation groups are too few to promise the rate."""
    needed = groups_needed(rate)
    return [
        f"{name} has {groups} independent validation samples, which support a rate of "
        f"{groups / (groups + 1):.0%}. Promising {100 * rate:g}% needs {needed}, so its threshold "
        "is the most cautious that they allow."
    ] * (groups < needed)


def sentences(record: Record) -> Iterator[str]:
    """What became of each protected class, for people."""
    for each in record.protections:
        total = each.named + each.referred + each.missed
        if each.thresholds:
            yield (
                f"Of {total:,} test samples of {each.name}, the model named {each.named:,}, "
                f"referred {each.referred:,} more and missed {each.missed:,}. "
                f"The aim was to name or refer {100 * each.rate:g}%."
            )
            yield from shortfall(each.name, each.rate, min(each.groups)) if each.groups else ()
        else:
            yield (
                f"{each.name} is held out, so nothing was calibrated on it. Of its {total:,} test "
                f"samples, the model accepted {each.missed:,} as a class that is not protected."
            )
