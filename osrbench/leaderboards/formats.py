"""A ranking as Markdown, CSV and LaTeX. Names stay text in each."""

import csv
import io
import re

from osrbench.errors import printable
from osrbench.leaderboards import sheets, summary
from osrbench.leaderboards.ranking import Standings
from osrbench.metrics import catalogue
from osrbench.reports import markdown as md

GENERATED = "Written by osrbench leaderboard. Do not edit."
LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def _sheets(standings: Standings) -> list[sheets.Sheet]:
    return [sheets.ranking(standings), *sheets.spread(standings)]


def markdown(standings: Standings) -> str:
    blocks = [f"<!-- {GENERATED} -->", f"# {md.escaped(standings.title)}"]
    blocks += map(md.escaped, summary.introduction(standings))
    blocks += ["## SNN against the alternatives"]
    blocks += [md.bullets(summary.snn_against_alternatives(standings))]
    for sheet in _sheets(standings):
        table = md.table(sheet.headers, sheet.rows, sheet.numeric)
        blocks += [f"## {sheet.title}", table, md.bullets(sheet.notes)]
    return "\n\n".join([*blocks, *map(md.escaped, summary.credits(standings))]) + "\n"


def _latex_text(text: str) -> str:
    escaped = "".join(LATEX.get(sign, sign) for sign in printable(" ".join(text.split())))
    return re.sub(r"^(?=[\[*])", "{}", escaped)  # or the line break before it would take them


def latex(standings: Standings) -> str:
    lines = [f"% {GENERATED} Needs \\usepackage{{longtable}}, and a wide page."]
    for sheet in _sheets(standings):
        header, *rows = (
            " & ".join(map(_latex_text, row)) + r" \\" for row in (sheet.headers, *sheet.rows)
        )
        columns = "".join("r" if n in sheet.numeric else "l" for n in range(len(sheet.headers)))
        caption = _latex_text(f"{standings.title}: {sheet.title.lower()}")
        lines += [rf"\begin{{longtable}}{{{columns}}}", rf"\caption{{{caption}}} \\"]
        lines += [r"\hline", header, r"\hline \endhead", *rows, r"\hline", r"\end{longtable}"]
        lines += [f"{_latex_text(note)}\n" for note in sheet.notes]
    notes = [*summary.introduction(standings), *summary.credits(standings)]
    return "\n".join([*lines, *(f"{_latex_text(note)}\n" for note in notes)])


def _cell(text: str) -> str:
    """A spreadsheet would run what starts with a formula's sign, after any separator it knows."""
    return re.sub(r"(^|[;,])(?=[\s\"]*[=+\-@])", r"\1'", printable(" ".join(text.split())))


def comma_separated(standings: Standings) -> str:
    """Every metric that is not about a single class, as fractions."""
    present = {key for entry in standings.entries for key in entry.metrics}
    others = (key for key in present if catalogue.parse(key).label is None)
    keys = list(dict.fromkeys([*standings.columns, *sorted(others)]))
    facts = [name for name in sheets.FACTS if name != "Rank"]
    ends = {"value": "", "low": ".low", "high": ".high"}
    rows = [
        {"kind": "entry", "rank": str(entry.rank), "tied_with_best": str(entry.tied).lower()}
        | {name.lower(): sheets.FACTS[name](entry) for name in facts}
        | {k + ends[end]: f"{v:.6f}" for k in keys for end, v in entry.metrics.get(k, ())}
        | {"source": entry.record.name, "command": standings.command(entry)}
        for entry in standings.entries
    ] + [
        {"kind": "reference", "embedder": each.label, "source": each.source}
        | {key: f"{value:.6f}" for key, value in each.metrics.items() if key in keys}
        for each in standings.references
    ]
    columns = ["kind", "rank", "tied_with_best", *map(str.lower, facts)]
    columns += [*(key + end for key in keys for end in ends.values()), "source", "command"]
    table = [columns, *([row.get(name, "") for name in columns] for row in rows)]
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(map(_cell, row) for row in table)
    return stream.getvalue()
