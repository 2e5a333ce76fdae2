"""A ranking as Markdown and CSV. Names stay text in each."""

import csv
import io

from osrbench.leaderboards import sheets, summary
from osrbench.leaderboards.frame import ENDS
from osrbench.leaderboards.ranking import Standings
from osrbench.leaderboards.rows import Mean, Row
from osrbench.metrics import catalogue
from osrbench.records.cells import text_cell
from osrbench.reports import markdown as md

GENERATED = "Written by osrbench leaderboard. Do not edit."


def markdown(standings: Standings) -> str:
    blocks = [f"<!-- {GENERATED} -->", f"# {md.escaped(standings.title)}"]
    blocks += map(md.escaped, summary.introduction(standings))
    blocks += [md.bullets(summary.glossary(standings)), "## SNN against the alternatives"]
    blocks += [md.bullets(summary.snn_against_alternatives(standings))]
    for sheet in sheets.all_of(standings):
        table = md.table(sheet.headers, sheet.rows, sheet.numeric)
        blocks += [f"## {md.escaped(sheet.title)}", table, md.bullets(sheet.notes)]
    if credits := summary.credits(standings):
        blocks += ["## Citations", md.bullets(credits)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _numbers(mean: Mean, key: str, name: str) -> dict[str, float]:
    if key not in mean.metrics:
        return {name: mean.value(key)}
    return {name + ENDS[end]: value for end, value in mean.metrics[key]}


def _figures(standings: Standings, row: Row, keys: list[str]) -> dict[str, float]:
    found = {name: value for key in keys for name, value in _numbers(row, key, key).items()}
    found |= {} if row.deviation is None else {"seed_deviation": row.deviation}
    if standings.is_suite:
        found["mean_rank"] = row.mean_rank or 0
        parts = {"non_development": row.held_back} if row.held_back else {}
        for name, mean in (parts | {f"task.{k}": cell for k, cell in row.cells.items()}).items():
            found |= _numbers(mean, standings.ranked_by, name)
    return found


def comma_separated(standings: Standings) -> str:
    """Fractions: of the metrics asked for, or else of all that are not about a single class."""
    others = (key for key in standings.available if catalogue.parse(key).label is None)
    keys = list(
        dict.fromkeys([*standings.columns, *sorted(() if standings.view.columns else others)])
    )
    facts = [name for name in sheets.FACTS if name != "Rank"]

    def about(row: Row, kind: str) -> dict[str, str]:
        source = " ".join(record.name for record in row.records) * (not standings.is_suite)
        named = {name.lower(): sheets.FACTS[name](row) for name in facts}
        return {"kind": kind, **named, "source": source, "command": standings.command(row)}

    rows: list[tuple[dict[str, str], dict[str, float]]] = []
    for row in standings.shown:
        place = {"rank": str(row.rank), "tied_with_best": str(row.tied).lower()}
        place |= {"worst_task": row.worst} if standings.is_suite else {}
        rows.append((about(row, "entry") | place, _figures(standings, row, keys)))
    for row in standings.incomplete:
        rows.append((about(row, "incomplete") | {"missing_tasks": " ".join(row.missing)}, {}))
    for each in standings.references:
        texts = {"kind": "reference", "embedder": each.label, "source": each.source}
        rows.append((texts, {key: value for key, value in each.metrics.items() if key in keys}))
    columns = ["kind", "rank", "tied_with_best", *map(str.lower, facts)]
    columns += [key + end for key in keys for end in ENDS.values()]
    rest = dict.fromkeys(name for row in rows for part in row for name in part)
    columns += [name for name in rest if name not in (*columns, "source", "command")]
    columns += ["source", "command"]
    stream = io.StringIO()
    writer = csv.DictWriter(stream, columns, lineterminator="\n")
    writer.writerow({name: text_cell(name) for name in columns})
    for texts, numbers in rows:
        fractions = {name: f"{value:.6f}" for name, value in numbers.items()}
        writer.writerow({name: text_cell(text) for name, text in texts.items()} | fractions)
    return stream.getvalue()
