"""The model card of an exported model."""

from osrbench.metrics import catalogue
from osrbench.records.schema import Record
from osrbench.reports import markdown, wording


def model_card(record: Record, notice: str) -> str:
    rows = {title: key for key, title in wording.KNOWN.items()}
    for name, heading in wording.set_titles(record).items():
        keys = ("ncs", "auroc", "oscr")
        rows |= {f"{heading}, {wording.UNKNOWN[key]}": catalogue.key(key, name) for key in keys}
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
    figures = [(title, wording.figure(record.metrics.get(key))) for title, key in rows.items()]
    blocks = [
        f"# {markdown.escaped(wording.title(record))}",
        markdown.escaped(notice),
        markdown.bullets(facts),
        markdown.table(["On the test set", "% (95% interval)"], figures, [1]),
        "The figures hold for images like the test set's. Use it with `osrbench predict`.",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"
