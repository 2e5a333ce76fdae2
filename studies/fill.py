"""Fill the docs' tables from the records: python -m studies.fill"""

import re
from pathlib import Path

from studies import headline
from studies.clinic import tables as clinic
from studies.comparisons import tables as comparisons
from studies.method import tables as method
from studies.plus.tables import pad_trials, trials
from studies.reproduction import tables as reproduction

ROOT = Path(__file__).parents[1]
PAGES = {
    "README.md": [headline.headline],
    "leaderboards/README.md": [
        headline.by_class,
        headline.triplet_loss,
        headline.losses,
        headline.classic,
        headline.seeds,
    ],
    "docs/clinic.md": clinic.TABLES,
    "docs/comparisons.md": comparisons.TABLES,
    "docs/method.md": [*method.TABLES, trials, pad_trials],
    "docs/reproduction.md": reproduction.TABLES,
}


def filled(name):
    """The page, with each table under the comment that names its function."""
    page = (ROOT / name).read_text("utf-8")
    for table in PAGES[name]:
        header, *rows = table()
        lines = "".join(
            f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)
        )
        mark = f"<!-- {table.__name__} -->\n"
        page, count = re.subn(rf"{mark}(\|.*\n)*", mark + lines, page)
        assert count == 1, mark
    return page


if __name__ == "__main__":
    for name in PAGES:
        (ROOT / name).write_text(filled(name), "utf-8")
