"""What a ranking is of, and what it says, in sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence

from osrbench.errors import a_few
from osrbench.leaderboards.ranking import Standings
from osrbench.leaderboards.rows import Row, difference
from osrbench.metrics import catalogue
from osrbench.records import entry
from osrbench.reports import wording

VERDICTS = {1: "is ahead of", -1: "is behind", 0: "cannot be told from"}
MOST_RIVALS = 6
FEW_UNKNOWNS = 100
"""With fewer, the standard error of a middling AUROC is three points or more."""
PRETRAINED = (
    " The pretraining of these entries may have seen the unknown classes. They rank apart, and"
    " cannot be compared with networks trained from scratch."
)
ORIGINS = {
    "published": "published features are stored with the board, so anyone can run them again",
    "trained": "trained features come from the run's own embedder",
    "supplied": "supplied features came as arrays, so nobody can check what their model saw",
}


def _task(standings: Standings) -> str:
    record = standings.example
    options, counts = record.protocol.options, record.task.counts[0]
    folds = f"mean of {options.folds} folds" if options.folds > 1 else "one fold"
    far = f" Far unknowns: {a_few(each.name for each in record.far)}." * bool(record.far)
    leak = (
        f" {counts.sharing_a_group:,} of the {counts.known:,} known test images share a group "
        "with training or validation."
    )
    return (
        f"Task {standings.identity[:8]}: {record.dataset.name}, {record.task.split} split, "
        f"{folds}. Known classes: {a_few(record.task.classes, 12)}. Held out: "
        f"{a_few(options.unknown, 12) or 'none'}.{far}{leak * bool(counts.sharing_a_group)}"
    )


def _suite(standings: Standings) -> str:
    datasets = Counter(task.dataset for task in standings.tasks.values())
    tasks = " and ".join(f"{n} task{'s' * (n > 1)} of {name}" for name, n in datasets.items())
    text = f"Suite {standings.identity[:8]}: means over {tasks}"
    text += ", with each dataset counting the same." if len(datasets) > 1 else "."
    if standings.development:
        text += (
            f" Methods may be tuned on the development tasks: {a_few(standings.development, 12)}."
        )
    if any(row.held_back for row in standings.entries):
        text += " Non-development is the mean over the others."
    return text


def _inputs(standings: Standings) -> str:
    read = {entry.reading(r.inputs).removeprefix(" reading "): r.inputs for r in standings.records}
    spelt = {name: ", ".join(columns) for name, columns in sorted(read.items())}
    return (
        " These entries read columns of the dataset's table, and rank apart from those that do not."
        + "".join(f" {name}: {text}." for name, text in spelt.items() if name != text)
    ) * standings.has_inputs


def subject(standings: Standings) -> str:
    tasks = _suite(standings) if standings.is_suite else _task(standings)
    return tasks + PRETRAINED * standings.pretrained + _inputs(standings)


def reading(standings: Standings) -> str:
    seeds = any(len(row.seeds) > 1 for row in standings.entries)
    lower = ", lowest first" * (catalogue.sign(standings.ranked_by) < 0)
    return (
        f"Percentages with 95% intervals, ranked by {standings.columns[standings.ranked_by]}"
        f"{lower}. A * marks the entries that a paired test cannot tell from the best, allowing "
        "for their number."
        + " An entry with several seeds shows their mean, and its interval covers them."
        * seeds
    )


def too_few_unknowns(standings: Standings) -> list[str]:
    groups = sum(t.records[0].unknown_groups for t in standings.tasks.values() if t.records)
    sentence = (
        f"The unknowns come from only {groups} independent group{'s' * (groups > 1)}, which is too "
        "few to choose between detectors whose figures are close."
    )
    return [sentence] * (0 < groups < FEW_UNKNOWNS and len(standings.entries) > 1)


def glossary(standings: Standings) -> list[str]:
    """What the columns mean."""
    measures = {catalogue.MEASURES[catalogue.parse(key).name]: 0 for key in standings.columns}
    origins = {record.source.origin for record in standings.records}
    return [
        *(f"{each.heading}: {each.meaning[0].lower()}{each.meaning[1:]}" for each in measures),
        f"Features: {'; '.join(text for name, text in ORIGINS.items() if name in origins)}.",
    ]


def introduction(standings: Standings) -> list[str]:
    """What was measured. The last line says how to read the table."""
    lines = [subject(standings), standings.description, *too_few_unknowns(standings)]
    return [line for line in (*lines, reading(standings)) if line]


def credits(standings: Standings) -> list[str]:
    """The citations of the datasets, and of the methods that the tables show."""
    data = {
        f"Data: {each.name}. {each.citation} (licence: {each.licence}).": 0
        for task in standings.tasks.values()
        for checked in task.records[:1]
        for each in (checked.record.dataset, *checked.record.far)
        if each.citation
    }
    names: dict[str, set[str]] = {}
    for record in (row.record for row in standings.shown):
        for plugin in (each for each in (record.embedder, record.detector) if each.citation):
            names.setdefault(plugin.citation.rstrip("."), set()).add(plugin.name)
    methods = (f"Method: {', '.join(sorted(each))}. {work}." for work, each in names.items())
    return [*data, *sorted(methods)]


def rivals(standings: Standings) -> tuple[Row | None, list[Row]]:
    """The best entry of a Siamese network (SNN), and the best of each other embedder."""
    best: dict[str, Row] = {}
    for row in standings.entries:
        best.setdefault(row.embedder, row)
    snn = next((row for row in best.values() if row.record.embedder.family == "siamese"), None)
    return snn, [row for row in best.values() if row is not snn]


def _detector_for_detector(rows: Sequence[Row], ours: str, theirs: str, key: str) -> str:
    others = {row.detector: row for row in rows if row.embedder == theirs}
    signs = Counter(
        catalogue.sign(key) * difference(row, others[row.detector], key).sign
        for row in rows
        if row.embedder == ours and row.detector in others
    )
    if signs.total() < 2:
        return ""
    return (
        f" With the same detector on both, it is ahead in {signs[1]}, behind in {signs[-1]}, "
        f"and undecided in {signs[0]} of {signs.total()} pairs."
    )


def snn_against_alternatives(standings: Standings) -> Iterator[str]:
    key, heading = standings.ranked_by, standings.columns[standings.ranked_by]
    best, others = rivals(standings)
    if best is None:
        yield "There is no SNN here to compare."
        return
    yield f"The best SNN is {best.title}, with {heading} {wording.figure(best.figure)}."
    for rival in others[:MOST_RIVALS]:
        gap, rest = difference(best, rival, key), ""
        if best.held_back and rival.held_back:
            kept = difference(best.held_back, rival.held_back, key)
            rest = (
                f", and {wording.gap(kept.value, kept.low, kept.high)} on the non-development tasks"
            )
        yield (
            f"It {VERDICTS[catalogue.sign(key) * gap.sign]} {rival.title} "
            f"({rival.record.embedder.family}): {wording.gap(gap.value, gap.low, gap.high)} "
            f"points{rest}."
            f"{_detector_for_detector(standings.entries, best.embedder, rival.embedder, key)}"
        )
    if all(row.record.embedder.family == "siamese" for row in others):
        yield "There is no embedder of another family here to compare it with."
    yield (
        "Each best entry is picked on these test figures, which flatters it. These intervals make "
        "no allowance for the number of comparisons, and cover the luck of training only where an "
        "entry has several seeds."
    )
