"""What a ranking says about Siamese networks (SNNs) against the alternatives, in sentences."""

from collections import Counter
from collections.abc import Iterator

from osrbench.errors import a_few
from osrbench.leaderboards.ranking import Row, Standings
from osrbench.records.compare import difference
from osrbench.reports import wording

VERDICTS = {1: "is ahead of", -1: "is behind", 0: "cannot be told from"}
MOST_RIVALS = 6


def introduction(standings: Standings) -> list[str]:
    """The task, and how to read the table."""
    record, board = standings.example, standings.board
    options, counts = record.protocol.options, record.task.counts[0]
    folds = f"mean of {options.folds} folds" if options.folds > 1 else "one fold"
    leak = (
        f" {counts.sharing_a_group:,} of the {counts.known:,} known test images share a group "
        "with training or validation."
    )
    lines = [
        f"Task {record.task.hash[:8]}: {record.dataset.name}, {record.task.split} split, {folds}. "
        f"Known classes: {a_few(record.task.classes, 12)}. "
        f"Held out: {a_few(options.unknown, 12) or 'none'}.{leak * bool(counts.sharing_a_group)}",
        board.settings.description if board else "",
        f"Percentages with 95% intervals, ranked by {standings.columns[standings.ranked_by]}. "
        "A * marks the entries that a paired test cannot tell from the best. NCS is the share of "
        "unknowns rejected at the threshold, and MN the class mean of knowns rejected there.",
    ]
    return [line for line in lines if line]


def credits(standings: Standings) -> list[str]:
    record = standings.example
    return [
        f"Data: {data.name}. {data.citation} (licence: {data.licence})."
        for data in (record.dataset, *record.far)
        if data.citation
    ]


def _detector_for_detector(standings: Standings, ours: list[Row], theirs: list[Row]) -> str:
    rivals = {entry.detector: entry for entry in reversed(theirs)}
    signs = Counter(
        difference(entry.verified, rivals.pop(entry.detector).verified, standings.ranked_by).sign
        for entry in ours
        if entry.detector in rivals
    )
    if signs.total() < 2:
        return ""
    return (
        f" With the same detector on both, it is ahead in {signs[1]}, behind in {signs[-1]}, "
        f"and undecided in {signs[0]} of {signs.total()} pairs."
    )


def snn_against_alternatives(standings: Standings) -> Iterator[str]:
    """The best SNN against each other embedder's best. An embedder's lowest seed stands for it."""
    key, heading = standings.ranked_by, standings.columns[standings.ranked_by]
    by_embedder: dict[str, list[Row]] = {}
    for entry in standings.entries:
        rivals = (e.record.seed for e in standings.entries if e.embedder == entry.embedder)
        if entry.record.seed == min(rivals):
            by_embedder.setdefault(entry.embedder, []).append(entry)
    siamese = [each for each in by_embedder.values() if each[0].record.embedder.family == "siamese"]
    if not siamese:
        yield "There is no SNN here to compare."
        return
    best, *_ = ours = siamese[0]
    yield f"The best SNN is {best.title}, with {heading} {wording.figure(best.metrics[key])}."
    for theirs in [each for each in by_embedder.values() if each is not ours][:MOST_RIVALS]:
        gap = difference(best.verified, theirs[0].verified, key)
        yield (
            f"It {VERDICTS[gap.sign]} {theirs[0].title} ({theirs[0].record.embedder.family}): "
            f"{wording.gap(gap.value, gap.low, gap.high)} points."
            f"{_detector_for_detector(standings, ours, theirs)}"
        )
    if len(siamese) == len(by_embedder):
        yield "There is no embedder of another family here to compare it with."
    yield (
        "Each best entry is picked on these test figures, which flatters it. The intervals leave "
        "out training variance, and make no allowance for the number of comparisons."
    )
