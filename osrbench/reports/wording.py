"""The words and number formats that tables, pages and model cards share."""

import contextlib
import math
from collections.abc import Mapping

from osrbench.contracts import registry
from osrbench.contracts.plugin import Plugin
from osrbench.errors import OsrbenchError, a_few
from osrbench.metrics import catalogue
from osrbench.records.schema import Metric, PluginInfo, Record

KNOWN, UNKNOWN = catalogue.titles("known"), catalogue.titles("set")
SPELT_OUT = {
    "oscr": "Open-set classification rate.",
    "auroc": "Area under the ROC curve.",
    "aupr": "Area under the precision-recall curve.",
    "ncs": "New class sensitivity.",
    "mn": "Misclassified as new.",
}
COPIES = {
    "official": "official release",
    "copy": "a copy, not verified as the official release",
    "partial": "PARTIAL copy",
    "own": "your own data",
}


def figure(metric: Metric | None) -> str:
    """A percentage with its interval."""
    if metric is None:
        return "n/a"
    return f"{100 * metric.value:.1f} ({100 * metric.low:.1f}-{100 * metric.high:.1f})"


def short_figure(metric: Metric | None) -> str:
    """The interval in whole percent, rounded outwards, so that many columns fit a terminal."""
    if metric is None:
        return "n/a"
    low, high = math.floor(round(100 * metric.low, 6)), math.ceil(round(100 * metric.high, 6))
    return f"{100 * metric.value:.1f} ({low}-{high})"


def gap(value: float, low: float, high: float) -> str:
    """A difference in percentage points, with its interval."""
    return f"{100 * value:+z.1f} ({100 * low:+z.1f} to {100 * high:+z.1f})"


def title(record: Record) -> str:
    inputs = ", with inputs" * bool(record.inputs)
    return f"{record.embedder.name} + {record.detector.name} on {record.dataset.name}{inputs}"


def installed(kind: str, plugin: PluginInfo) -> type[Plugin] | None:
    """The class of a record's plugin, if it is installed here."""
    with contextlib.suppress(OsrbenchError):
        return registry.load(kind, plugin.name) if plugin.distribution else None
    return None


def class_names(record: Record) -> Mapping[str, str]:
    """Each class's full name. For a record that has none, its dataset may declare them."""
    return record.dataset.class_names or getattr(
        installed("dataset", record.dataset), "class_names", {}
    )


def explanation(name: str) -> str:
    """What a metric means, and which way is better."""
    measure = catalogue.MEASURES[name]
    direction = f"{'Higher' if measure.higher_is_better else 'Lower'} is better."
    return f"{SPELT_OUT.get(name, '')} {measure.meaning} {direction}".lstrip()


def referral_keys(record: Record) -> list[str]:
    return [
        key for key in record.metrics if catalogue.parse(key).name in catalogue.titles("referral")
    ]


def set_titles(record: Record) -> dict[str, str]:
    """A heading for each unknown set, by its name in the scores table."""
    unknown = record.protocol.options.unknown
    near = {"near": f"near: {a_few(unknown)}"} if unknown else {}
    return near | {far.name: f"far: {far.name}" for far in record.far}


def overview(record: Record) -> str:
    """The split, the copy and the sample counts."""
    counts, folds = record.task.counts[0], len(record.task.counts)
    sizes = [f"{counts.train:,} train", f"{counts.validation:,} validation"]
    sizes += [f"{counts.known:,} known test"] + [f"{counts.near:,} near"] * bool(counts.near)
    sizes += [f"{far.size:,} {far.name}" for far in record.far]
    return (
        f"{record.task.split} split, {f'mean of {folds} folds' if folds > 1 else 'one fold'}; "
        f"{COPIES[record.dataset.copy_kind]}\n{'first fold: ' * (folds > 1)}{', '.join(sizes)}"
        + f"\ninputs: {', '.join(record.inputs)}"
        * bool(record.inputs)
    )


def threshold_origin(record: Record) -> str:
    values = ", ".join(f"{threshold:.4g}" for threshold in record.thresholds)
    if not record.task.counts[0].validation:
        return f"Threshold {values}, the exported model's own."
    if not record.detector.calibrated:
        return f"Threshold {values}, fixed by the detector."
    rate = 100 * record.protocol.options.reject_rate
    return f"Threshold {values}, calibrated to reject {rate:g}% of the validation samples."
