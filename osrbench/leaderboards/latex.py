"""A ranking as LaTeX tables for a paper. Names stay text."""

import itertools
import re
from collections.abc import Iterator, Sequence

from osrbench.errors import printable
from osrbench.leaderboards import sheets, summary
from osrbench.leaderboards.formats import GENERATED
from osrbench.leaderboards.ranking import Standings

SIGNS = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
MOST_ROWS, MOST_FIGURES = 36, 8
"""Of one table, so that it fits a page and stays legible. The rest goes on in another."""
FITTED = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def escaped(text: str) -> str:
    plain = "".join(SIGNS.get(sign, sign) for sign in printable(" ".join(text.split())))
    return re.sub(r"^(?=[\[*])", "{}", plain)  # or the line break before it would take them


def _figure(text: str, best: bool) -> str:
    """What follows the number, such as its interval, is set small."""
    value, _, rest = text.partition(" ")
    value = rf"\textbf{{{escaped(value)}}}" if best else escaped(value)
    rest = re.sub(r"(?<=\.\d)-(?=\d)", "--", escaped(rest))
    return value + rf"\,{{\tiny {rest}}}" * bool(rest)


def _table(sheet: sheets.Sheet, rows: Sequence[int], figures: Sequence[int]) -> Iterator[str]:
    names = range(sheet.numeric.start)
    yield from (FITTED, rf"\begin{{tabular}}{{@{{}}{'l' * len(names)}{'r' * len(figures)}@{{}}}}")
    yield r"\toprule"
    yield " & ".join(escaped(sheet.headers[n]) for n in (*names, *figures)) + r" \\"
    yield r"\midrule"
    for number in rows:
        row = sheet.rows[number]
        if number > rows[0] and not row[0] and sheet.rows[number - 1][0]:  # the references
            yield r"\midrule"
        shown = (_figure(row[n], (number, n) in sheet.best) for n in figures)
        cells = [*(escaped(row[n]) for n in names), *shown] if sheet.best else map(escaped, row)
        yield " & ".join(cells) + r" \\"
    yield from (r"\bottomrule", r"\end{tabular}}")


def _evenly(numbers: range, most: int) -> list[tuple[int, ...]]:
    if not numbers:
        return [()]
    parts = -(-len(numbers) // most)
    return list(itertools.batched(numbers, -(-len(numbers) // parts), strict=False))


def latex(standings: Standings) -> str:
    lines = [
        f"% {GENERATED}",
        r"% Needs \usepackage{booktabs,graphicx}, and LuaLaTeX for names not in Latin script.",
    ]
    notes = [*summary.introduction(standings), *summary.glossary(standings)]
    for sheet in sheets.all_of(standings, brief=True):
        most = MOST_FIGURES + 3 * (sheet.title == "Ranking")
        parts = itertools.product(
            _evenly(sheet.numeric, most), _evenly(range(len(sheet.rows)), MOST_ROWS)
        )
        for number, (figures, rows) in enumerate(parts):
            caption = f"{standings.title}. {sheet.title}{', continued' * bool(number)}."
            caption += " The best of each column is in bold." * bool(sheet.best and not number)
            lines += ["", r"\begin{table}[htbp]", r"\centering\small\setlength{\tabcolsep}{4pt}"]
            lines += [rf"\caption{{{escaped(caption)}}}\smallskip", *_table(sheet, rows, figures)]
            lines += [r"\end{table}"]
        notes += sheet.notes
    lines += ["", r"{\footnotesize\raggedright"]
    lines += [
        rf"{escaped(note)}\par" for note in dict.fromkeys([*notes, *summary.credits(standings)])
    ]
    return "\n".join([*lines, "}"]) + "\n"
