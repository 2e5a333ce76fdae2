"""One record as terminal tables."""

from rich.console import Group
from rich.table import Table
from rich.text import Text

from osrbench import console
from osrbench.errors import printable
from osrbench.metrics import catalogue
from osrbench.records import referrals
from osrbench.records.schema import Record
from osrbench.reports import wording
from osrbench.reports.wording import KNOWN, UNKNOWN, figure, set_titles


def _cell(figure: str) -> Text:
    value, _, interval = figure.partition(" ")
    return Text.assemble((value, "bold"), " ", (interval, "dim"))


def _tables(record: Record) -> list[Table]:
    known = console.table("Known classes", "% (95% interval)")
    for key, title in KNOWN.items():
        known.add_row(title, _cell(figure(record.metrics.get(key))))
    sets = set_titles(record)
    unknown = console.table("Unknowns", *sets.values())
    for key, title in UNKNOWN.items():
        metrics = (record.metrics.get(catalogue.key(key, name)) for name in sets)
        unknown.add_row(title, *(_cell(figure(metric)) for metric in metrics))
    referral = console.table("Referrals", "% (95% interval)")
    for key in wording.referral_keys(record):
        referral.add_row(
            Text(printable(catalogue.heading(key))), _cell(figure(record.metrics[key]))
        )
    return [known, *[unknown] * bool(sets), *[referral] * bool(record.protections)]


def summary(record: Record) -> Group:
    lines: list[Text | Table] = [
        Text(wording.title(record), "bold"),
        Text(wording.overview(record)),
    ]
    lines += [Text(wording.threshold_origin(record))]
    for table in _tables(record):
        lines += [Text(), table]
    lines += [Text(printable(sentence)) for sentence in referrals.sentences(record)]
    return Group(*lines, Text(), *(Text(f"Note: {note}") for note in record.notes))
