"""The model card of an exported model."""

import re

from osrbench.metrics.figures import set_key
from osrbench.records.schema import Record
from osrbench.reports import wording


def escaped(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([\\`*_\[\]<>|&#~!$])", r"\\\1", " ".join(text.split()))


def model_card(record: Record, notice: str) -> str:
    rows = {title: key for key, title in wording.KNOWN.items()}
    for name, heading in wording.set_titles(record).items():
        keys = ("ncs", "auroc", "oscr")
        rows |= {f"{heading}, {wording.UNKNOWN[key]}": f"{set_key(name)}.{key}" for key in keys}
    rows |= {f"Sensitivity, {name}": f"sensitivity.{name}" for name in record.task.classes}
    data = record.dataset
    facts = [
        f"Classes: {', '.join(record.task.classes)}.",
        f"{wording.threshold_origin(record)} A higher score means a new class.",
        f"Data: {data.name}. Licence: {data.licence}. {data.citation}",
        f"Pretraining: {record.embedder.pretraining}.",
        *wording.overview(record).splitlines(),
        *record.notes,
    ]
    if not wording.set_titles(record):
        facts.append("No class was held out, so how well it detects new classes was not measured.")
    lines = [
        f"# {escaped(wording.title(record))}",
        "",
        escaped(notice),
        "",
        *(f"- {escaped(fact)}" for fact in facts),
        "",
        "| On the test set | % (95% interval) |",
        "|---|---:|",
        *(
            f"| {escaped(t)} | {wording.figure(record.metrics.get(key))} |"
            for t, key in rows.items()
        ),
        "",
        "The figures hold for images like the test set's. Use it with `osrbench predict`.",
    ]
    return "\n".join(lines) + "\n"
