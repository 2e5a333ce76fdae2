"""Every metric: its names, its meaning, its direction, and how keys spell it."""

from typing import Literal, NamedTuple


class Measure(NamedTuple):
    about: Literal["known", "set", "class", "calibration", "referral"]
    heading: str
    title: str
    meaning: str
    higher_is_better: bool = True


MEASURES = {
    "top1": Measure(
        "known",
        "Top-1",
        "Top-1",
        "The share of known samples classified correctly, ignoring rejection.",
    ),
    "top3": Measure(
        "known",
        "Top-3",
        "Top-3",
        "The share of known samples whose class is among the three likeliest.",
    ),
    "balanced_accuracy": Measure(
        "known", "Balanced accuracy", "Balanced accuracy", "Top-1 as a mean over classes."
    ),
    "reject_rate": Measure(
        "known", "Rejected", "Rejected as new", "The share of known samples called new.", False
    ),
    "mn": Measure(
        "known",
        "MN",
        "Rejected, class mean (MN)",
        "The share of known samples called new, as a mean over classes.",
        False,
    ),
    "ncs": Measure(
        "set",
        "NCS",
        "Caught at that MN (NCS)",
        "The share of unknowns called new at the threshold.",
    ),
    "ncs_at_mn5": Measure(
        "set", "NCS at MN 5%", "NCS at MN 5%", "The share of unknowns caught where MN is 5%."
    ),
    "auroc": Measure(
        "set",
        "AUROC",
        "AUROC",
        "The chance that an unknown sample scores as more novel than a known one.",
    ),
    "aupr": Measure("set", "AUPR", "AUPR", "The average precision of calling unknowns new."),
    "oscr": Measure(
        "set",
        "OSCR",
        "OSCR",
        "The chance that a known sample is classified correctly and scores below an unknown.",
    ),
    "accuracy": Measure(
        "set",
        "Open top-1",
        'Top-1 with "new"',
        'Top-1 over knowns and unknowns together, with "new" as a class.',
    ),
    "fpr_at_95_caught": Measure(
        "set",
        "FPR95",
        "FPR at 95% caught",
        "The share of knowns rejected when 95% of unknowns are caught.",
        False,
    ),
    "fnr_at_95_kept": Measure(
        "set",
        "FNR95",
        "FNR at 95% kept",
        "The share of unknowns accepted when 95% of knowns are kept.",
        False,
    ),
    "sensitivity": Measure(
        "class", "Sensitivity", "Sensitivity", "The share of a class that is named correctly."
    ),
    "specificity": Measure(
        "class",
        "Specificity",
        "Specificity",
        "The share of the other known classes that is not taken for it.",
    ),
    "ece": Measure(
        "calibration",
        "ECE",
        "Calibration error (ECE)",
        "The mean gap between the highest probability and how often that class is right.",
        False,
    ),
    "brier": Measure(
        "calibration",
        "Brier",
        "Brier score",
        "Half the squared distance from the probabilities to the true class.",
        False,
    ),
    "referred": Measure(
        "referral",
        "Referred",
        "Referred",
        "The share of the dataset's test samples that a person should look at.",
        False,
    ),
    "named": Measure(
        "referral", "Named", "Named", "The share of a protected class that is accepted as itself."
    ),
    "missed": Measure(
        "referral",
        "Missed",
        "Missed",
        "The share of a protected class that is neither named nor referred.",
        False,
    ),
}


class Key(NamedTuple):
    """A metric's key, taken apart. `set` is near or a far set's name, and `label` a class."""

    name: str
    set: str | None = None
    label: str | None = None


def key(name: str, unknown_set: str) -> str:
    return f"near.{name}" if unknown_set == "near" else f"far.{unknown_set}.{name}"


def parse(text: str) -> Key:
    first, _, rest = text.partition(".")
    if first not in ("near", "far"):
        return Key(first, label=rest or None)
    far, _, name = rest.rpartition(".")
    return Key(name, far or "near")


def heading(text: str) -> str:
    name, unknown_set, label = parse(text)
    of = label or ("" if unknown_set in (None, "near") else unknown_set)
    return f"{MEASURES[name].heading} {of}".strip()


def titles(about: str) -> dict[str, str]:
    return {name: each.title for name, each in MEASURES.items() if each.about == about}


def sign(text: str) -> int:
    """1 if more of this metric is better, and -1 if less is."""
    return 1 if MEASURES[parse(text).name].higher_is_better else -1
