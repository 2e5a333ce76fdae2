"""The model card of an exported model."""

from collections.abc import Sequence

from osrbench.metrics import catalogue
from osrbench.records import referrals
from osrbench.records.schema import Record
from osrbench.reports import markdown, wording

USE = "The figures hold for samples like the test set's. Use the model with `osrbench predict`."
HOLDS_INPUTS = (
    "Its stored features include the inputs of every training and validation sample, without ids. "
    "Share it as you would share those columns."
)
FOLDS = (
    "The model is the first fold's. The figures are those of all folds' models, each with "
    "thresholds from its own validation samples. This model's thresholds also rest on test "
    "samples, so no samples are left to measure them."
)


def _rows(record: Record) -> dict[str, str]:
    rows = {title: key for key, title in wording.KNOWN.items()}
    for name, heading in wording.set_titles(record).items():
        keys = ("ncs", "auroc", "oscr")
        rows |= {f"{heading}, {wording.UNKNOWN[key]}": catalogue.key(key, name) for key in keys}
    rows |= {f"Sensitivity, {name}": f"sensitivity.{name}" for name in record.task.classes}
    rows |= {title: key for key, title in catalogue.titles("calibration").items()}
    rows |= {f"Missed, {each.name}": f"missed.{each.name}" for each in record.protections}
    return rows | ({"Referred": "referred"} if record.protections else {})


def model_card(record: Record, notice: str, rules: Sequence[str]) -> str:
    """`rules` says how the model decides."""
    data = record.dataset
    facts = [
        f"Classes: {', '.join(record.task.classes)}.",
        f"Data: {data.name}. Licence: {data.licence}. {data.citation}",
        f"Pretraining: {record.embedder.pretraining}.",
        *wording.overview(record).splitlines(),
        *[HOLDS_INPUTS] * bool(record.inputs),
        *record.notes,
        *rules,
    ]
    measured = [*[FOLDS] * (len(record.thresholds) > 1), *referrals.sentences(record)]
    if not wording.set_titles(record):
        measured += ["No class was held out, so how well it detects new classes was not measured."]
    figures = [(name, wording.figure(record.metrics.get(k))) for name, k in _rows(record).items()]
    blocks = [
        f"# {markdown.escaped(wording.title(record))}",
        markdown.escaped(notice),
        markdown.bullets(facts),
        "## Test figures",
        markdown.bullets(line for line in measured if line not in facts),
        markdown.table(["On the test set", "% (95% interval)"], figures, [1]),
        USE,
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def amended(card: str, news: Sequence[str]) -> str:
    """A card with a change to the model stated first, and what it said before below that."""
    title, _, rest = card.partition("\n")
    return f"{title}\n\n{markdown.bullets(news)}\n\n## Before that change\n{rest}"
