import base64
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure

import osrbench
from osrbench.reports.card import model_card
from osrbench.reports.plots import plots
from tests.support import ROOT, blobs, cli, make_outputs

HOSTILE = ["<script>alert(1)</script>", r"$\frac{$", "_皮|[a](b)", "new"]


def pictures(text):
    return [
        ElementTree.fromstring(base64.b64decode(d)) for d in re.findall(r'base64,([^"]+)"', text)
    ]


def test_the_page_stands_alone_and_names_stay_text():
    dataset = make_outputs(labels=np.array(HOSTILE)[blobs()[1]])
    [record] = osrbench.run(dataset, "knn-radius", unknown="new", folds=2)
    text = osrbench.report(record.folder, "report.html").read_text()
    assert "<script" not in text
    assert "&lt;script&gt;" in text
    assert not re.search(r'(src|href)="(?!data:)', text)
    assert f"<td>{100 * record.metrics['near.auroc'].value:.1f} <small>" in text
    drawn = ["".join(picture.itertext()) for picture in pictures(text)]
    assert len(drawn) == 7
    assert all(name in picture for name in HOSTILE[1:3] for picture in drawn[:2])
    assert r"\<script\>" in model_card(record, "", [])


def test_plots_are_saved_for_a_paper_and_a_closed_set_has_no_roc():
    [record] = osrbench.run(make_outputs(), "knn-radius", unknown="none")
    osrbench.report(record, "report.html", "plots")
    assert {file.stem: file.read_bytes()[:4] for file in Path("plots").iterdir()} == dict.fromkeys(
        ("embedding", "sensitivity", "confusion", "histogram", "reliability"), b"%PDF"
    )


def test_a_record_whose_figures_were_edited_is_not_shown():
    [record] = osrbench.run(make_outputs(), "knn-radius", unknown="3")
    fields = json.loads((record.folder / "record.json").read_text())
    fields["metrics"]["near.auroc"]["value"] = 0.123
    (record.folder / "record.json").write_text(json.dumps(fields))
    for command, out in (("report", "r.html"), ("plot", "r.pdf")):
        assert "near.auroc" in cli(command, record.folder, "--out", out, status=1).stderr
        assert not Path(out).exists()


def test_the_plots_of_a_published_record_agree_with_its_counts_in_all_folds():
    record = osrbench.load_record(min(ROOT.glob("leaderboards/pad-ufes-20/records/*_knn-radius_*")))
    drawn = {plot.name: plot for plot in plots(record, osrbench.load_scores(record))}
    drawn["sensitivity"].draw(axes := Figure().subplots())
    heights = {line.get_label(): dict(line.get_xydata()) for line in axes.lines}
    for column, name in enumerate(record.task.classes):
        counts = record.confusion.known[name]
        assert heights[name][0] == pytest.approx(counts[column] / sum(counts))
    near = record.confusion.new["near"]
    assert heights["near: SEK"][0] == pytest.approx(near[-1] / sum(near))
    assert "the 235 near samples give 911 tests" in drawn["confusion"].caption
