"""A ranking as LaTeX tables for a paper. Names stay text."""

import itertools
import math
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
MOST_ROWS, MOST_LETTERS = 36, 135
"""Of one table, so that it fits a page and stays legible. The rest goes on in another."""
INITIALS = "Features are P (published), S (supplied) or T (trained)."
FITTED = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def escaped(text: str) -> str:
    plain = "".join(SIGNS.get(sign, sign) for sign in printable(" ".join(text.split())))
    return re.sub(r"^(?=[\[*])", "{}", plain)  # or the line break before it would take them


def _figure(text: str, best: bool) -> str:
    """What follows the number, such as its interval, is set small."""
    value, _, rest = text.partition(" ")
    value = rf"\textbf{{{escaped(value)}}}" if best else escaped(value)
    rest = re.sub(r"(?<=\.\d)-(?=\d)", "--", escaped(rest))
    return value + rf"\,{{\scriptsize {rest}}}" * bool(rest)


def _heading(sheet: sheets.Sheet, column: int) -> tuple[str, str]:
    """The suite that a task lies in, which spans its tasks' columns, and the heading below it."""
    suite, _, own = sheet.headers[column].rpartition("/")
    return (suite, own) if column in sheet.tasks else ("", sheet.headers[column])


def _name(sheet: sheets.Sheet, row: int, column: int) -> str:
    text = sheet.rows[row][column]
    initials = "".join(origin[:1].upper() for origin in text.split())
    return "+".join(initials) if sheet.headers[column] == "Features" else text


def _header(sheet: sheets.Sheet, columns: Sequence[int]) -> Iterator[str]:
    suites, headings = zip(*(_heading(sheet, column) for column in columns), strict=True)
    spans, rules, end = [], [], 0
    for suite, group in itertools.groupby(suites):
        start, end = end + 1, end + len(list(group))
        spans += [rf"\multicolumn{{{end - start + 1}}}{{c}}{{{escaped(suite)}}}"]
        rules += [rf"\cmidrule(l){{{start}-{end}}}"] * bool(suite)
    if rules:
        yield " & ".join(spans) + r" \\ " + "".join(rules)
    yield " & ".join(map(escaped, headings)) + r" \\"


def _table(sheet: sheets.Sheet, rows: Sequence[int], figures: Sequence[int]) -> Iterator[str]:
    names = range(sheet.numeric.start)
    yield from (FITTED, rf"\begin{{tabular}}{{@{{}}{'l' * len(names)}{'r' * len(figures)}@{{}}}}")
    yield from (r"\toprule", *_header(sheet, [*names, *figures]), r"\midrule")
    for number in rows:
        row = sheet.rows[number]
        if number > rows[0] and not row[0] and sheet.rows[number - 1][0]:  # the references
            yield r"\midrule"
        cells = [escaped(_name(sheet, number, n)) for n in names]
        for n in figures:
            cells += [_figure(row[n], (number, n) in sheet.best) if sheet.best else escaped(row[n])]
        yield " & ".join(cells) + r" \\"
    yield from (r"\bottomrule", r"\end{tabular}}")


def _width(sheet: sheets.Sheet, column: int) -> float:
    """In letters, roughly."""
    if column in sheet.numeric:
        parts = (row[column].partition(" ") for row in sheet.rows)
        widths = [len(value) + 0.7 * len(small) for value, _, small in parts]
    else:
        widths = [len(_name(sheet, row, column)) for row in range(len(sheet.rows))]
    return max(len(_heading(sheet, column)[1]), *widths) + 1


def _parts(sheet: sheets.Sheet) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """The columns of figures and the rows of each table."""

    def evenly(numbers: range, parts: float) -> list[tuple[int, ...]]:
        size = math.ceil(len(numbers) / math.ceil(parts)) if numbers else 1
        return list(itertools.batched(numbers, size, strict=False)) or [()]

    names = sum(_width(sheet, column) for column in range(sheet.numeric.start))
    figures = sum(_width(sheet, column) for column in sheet.numeric)
    columns = evenly(sheet.numeric, figures / max(MOST_LETTERS - names, MOST_LETTERS / 3))
    return itertools.product(columns, evenly(range(len(sheet.rows)), len(sheet.rows) / MOST_ROWS))


def latex(standings: Standings) -> str:
    lines = [
        f"% {GENERATED}",
        r"% Needs \usepackage{booktabs,graphicx}, and LuaLaTeX for names not in Latin script.",
    ]
    notes = [*summary.introduction(standings), *summary.glossary(standings)]
    for sheet in sheets.all_of(standings, brief=True):
        for number, (figures, rows) in enumerate(_parts(sheet)):
            caption = [f"{standings.title}. {sheet.title}{', continued' * bool(number)}."]
            caption += ["The best of each column is in bold."] * bool(sheet.best and not number)
            caption += [INITIALS] * ("Features" in sheet.headers and not number)
            lines += ["", r"\begin{table}[!htbp]", r"\centering\small\setlength{\tabcolsep}{4pt}"]
            lines += [rf"\caption{{{escaped(' '.join(caption))}}}\smallskip"]
            lines += [*_table(sheet, rows, figures), r"\end{table}"]
        notes += sheet.notes
    notes = list(dict.fromkeys([*notes, *summary.credits(standings)]))
    # Or the notes would come between the parts of a long table.
    lines += [
        "",
        r"\clearpage" * (len(standings.shown) > MOST_ROWS) + r"{\footnotesize\raggedright",
    ]
    return "\n".join([*lines, *(rf"{escaped(note)}\par" for note in notes), "}"]) + "\n"
