"""The site's explanations of columns, classes and entries."""

from collections.abc import Sequence

from osrbench.errors import a_few
from osrbench.leaderboards.ranking import Standings
from osrbench.leaderboards.rows import Row
from osrbench.metrics import catalogue
from osrbench.records.schema import PluginInfo
from osrbench.reports import wording

type Terms = list[tuple[str, str]]

HELD_BACK = "The mean over the tasks that no method may be tuned on, which are those without a †."
MEAN_RANK = "The entry's rank on each task, as a mean over the tasks. Lower is better."
ORIGINS = {
    "published": "published with the board, so anyone can run the detector on them again",
    "trained": "made by the run itself",
    "supplied": "supplied as arrays, so nobody can check what the model saw",
}


def metric(key: str) -> str:
    name, unknown_set, label = catalogue.parse(key)
    about = f" The class is {label}." if label else ""
    if unknown_set == "near":
        about = " The unknowns are the near ones: the classes held out of training."
    elif unknown_set:
        about = f" The unknowns are far ones: images from another dataset, {unknown_set}."
    return wording.explanation(name) + about


def classes(standings: Standings) -> Terms:
    """The full names of each dataset's classes."""
    records = (task.records[0].record for task in standings.tasks.values() if task.records)
    names = {record.dataset.name: wording.class_names(record) for record in records}
    return [
        (dataset, "; ".join(f"{code}: {name}" for code, name in full.items()))
        for dataset, full in names.items()
        if full
    ]


def _summary(kind: str, plugin: PluginInfo) -> str:
    installed = wording.installed(kind, plugin)
    options = plugin.spec().removeprefix(plugin.name).removeprefix(":")
    changes = f" This entry changes that with {options}." * bool(options)
    return installed.summary() + changes if installed else ""


def _embedder(row: Row) -> str:
    embedder = row.record.embedder
    return f"{_summary('embedder', embedder)} Pretraining: {embedder.pretraining}.".lstrip()


def embedders(rows: Sequence[Row]) -> Terms:
    return list({row.embedder: _embedder(row) for row in rows}.items())


def facts(row: Row, standings: Standings) -> Terms:
    """What an open entry says about itself."""
    record, records = row.record, row.records
    detector, heading = record.detector, standings.columns[standings.ranked_by]
    package = (
        f"{detector.distribution} {detector.version}" if detector.distribution else "no package"
    )
    seeds = ", ".join(f"{100 * value:.1f} with seed {seed}" for seed, value in row.by_seed.items())
    machines = {f"{each.environment.device}, {each.environment.precision}" for each in records}
    copies = {f"{r.dataset.name}, {wording.COPIES[r.dataset.copy_kind]}" for r in records}
    found = {
        "Missing tasks": a_few(row.missing, 20),
        "Embedder": _embedder(row),
        "Inputs": ", ".join(record.inputs),
        "Detector": f"{_summary('detector', detector)} From {package}.".lstrip(),
        "Citation": detector.citation,
        "Features": "; ".join(sorted({ORIGINS[each.source.origin] for each in records})),
        f"{heading} by seed": seeds * (len(row.by_seed) > 1 and not row.missing),
        "Worst task": row.worst * standings.is_suite,
        "Data": f"{'; '.join(sorted(copies))} ({row.copy})",
        "Machine": "; ".join(sorted(machines)),
        "Notes": " ".join(dict.fromkeys(note for each in records for note in each.notes)),
    }
    return [(term, text) for term, text in found.items() if text]


def needs(row: Row, standings: Standings) -> str:
    """What the entry's command takes for granted."""
    origins = {record.source.origin for record in row.records}
    data = {d.name: d for record in row.records for d in (record.dataset, *record.far)}
    own = [name for name, each in data.items() if each.copy_kind == "own"]
    public = [name for name in data if name not in own]
    plugins = [row.record.detector, *[row.record.embedder] * ("trained" in origins)]
    packages = {each.distribution or f"the code of {each.name}" for each in plugins}
    lines = [f"It needs {' and '.join(sorted({'osrbench', *packages}))} installed."]
    if standings.path:
        lines += [f"Run it in a clone, from the folder that holds {standings.path}."]
        lines += ["While the board has this entry's record, that is shown and nothing is run."]
    if origins == {"published"}:
        lines += ["It reads the board's published features, and needs no images."]
        tables = a_few({record.dataset.name: 0 for record in row.records})
        lines += [f"Its inputs need the table of {tables}."] * bool(row.record.inputs)
    else:
        lines += [f"It needs the data of {a_few(public)}, and fetches what is missing."] * bool(
            public
        )
        lines += [f"It needs the author's own data: {a_few(own)}."] * bool(own)
        lines += ["On another machine, training gives slightly other figures."] * (
            "trained" in origins
        )
    return " ".join(lines)
