from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure

import osrbench
from osrbench.reports import curves
from osrbench.reports.comparison import MARKERS, SHARES, Line, draw_curves
from tests.support import ROOT, cli, make_outputs

PUBLISHED = ROOT / "leaderboards/pad-ufes-20/records"


@pytest.mark.parametrize("detector", ["knn-radius", "knn-probability"], ids=["smooth", "ties"])
def test_curves_cover_all_folds_and_give_the_records_figures(detector):
    record = osrbench.load_record(min(PUBLISHED.glob(f"*_{detector}_*")))
    scores, figures = osrbench.load_scores(record), {k: m.value for k, m in record.metrics.items()}
    heights = curves.trade_offs(scores, "near", SHARES)
    for kind, key in (("roc", "near.auroc"), ("oscr", "near.oscr")):
        assert np.trapezoid(heights[kind], SHARES) == pytest.approx(figures[key], abs=0.001)
    point = curves.at_threshold(scores, "near")
    assert point["roc"] == pytest.approx((figures["reject_rate"], figures["near.ncs"]))
    at_rate = curves.by_reject_rate(scores, "near", np.array([0.05]))[:, 0]
    assert at_rate == pytest.approx((figures["near.ncs"], point["oscr"][1]))


def test_no_two_lines_need_colour_to_be_told_apart():
    [record] = osrbench.run(make_outputs(), "knn-radius", unknown="3")
    lines = [Line("line", record, osrbench.load_scores(record), "near")] * len(MARKERS)
    draw_curves(lines, "oscr", axes := Figure().subplots())
    assert len({line.get_marker() for line in axes.get_legend_handles_labels()[0]}) == len(lines)


@pytest.mark.parametrize("kind", curves.AXES)
def test_records_share_one_vector_drawing_and_the_legend_tells_them_apart(kind):
    records = [osrbench.run(make_outputs(), "knn-radius", unknown=u)[0].folder for u in "23"]
    cli("plot", *records, "--kind", kind, "--out", "plot.svg")
    words = " ".join(ElementTree.parse("plot.svg").getroot().itertext())
    assert all(f"knn-radius, {name} held out" in words for name in "23")
    assert "<image" not in Path("plot.svg").read_text()


def test_mistakes_name_their_cause():
    [record] = osrbench.run(make_outputs(), "knn-radius", unknown="none")
    for arguments, cause in [
        (["--out", "a.pdf"], "--unknown"),
        (["--out", "a.docx"], "pdf, png or svg"),
        (["--out", "a.pdf", "--kind", "rok"], "Did you mean 'roc'"),
        (["--out", "a.pdf", "~nouser/x"], "no record ~nouser/x"),
        (["--out", "a.pdf", *[record.folder] * 12], "1 to 12 records"),
    ]:
        assert cause in cli("plot", record.folder, *arguments, status=1).stderr
