import base64
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_curve

import osrbench
from osrbench.reports import curves, page
from osrbench.reports.card import model_card
from tests.support import blobs, make_outputs, photo_table, quick_run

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
    assert len(drawn) == 6
    assert all(name in picture for name in HOSTILE[1:3] for picture in drawn[:3])
    assert r"\<script\>" in model_card(record, "")


@pytest.mark.parametrize(("suffix", "magic"), [("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_plots_are_saved_for_a_paper_and_a_closed_set_has_no_roc(suffix, magic):
    [record] = osrbench.run(make_outputs(), "knn-radius", unknown="none")
    osrbench.report(record, "report.html", "plots", suffix)
    assert {file.stem: file.read_bytes()[:4] for file in Path("plots").iterdir()} == dict.fromkeys(
        ("embedding", "sensitivity", "confusion", "histogram"), magic
    )


def test_a_breakdown_counts_each_value_at_the_shared_threshold(photos):
    table = photo_table(photos).assign(skin=np.resize(["1", "2", ""], 240))
    table.loc[table.label == "grey", "skin"] = np.resize(["1", "6"], 60)
    table.to_csv("t.csv", index=False)
    record = quick_run("t.csv:breakdown=skin", reject_rate=0.4)
    scores = osrbench.load_scores(record)
    rows = {row[0]: row for row in page._breakdown(record, scores, "skin").rows}
    assert list(rows) == ["1", "2", "6", "not recorded"]
    known = scores[
        (scores.part == "test") & (scores.set == "known") & (scores["attribute.skin"] == "1")
    ]
    assert rows["1"][1:3] == [str(len(known)), "30"]
    assert rows["1"][4].startswith(f"{100 * known.rejected.mean():.1f} (")
    assert (rows["6"][3], rows["2"][-1]) == ("n/a", "n/a")
    assert rows["6"][-2].startswith("100.0 (")


def test_the_roc_curve_is_scikit_learns():
    rows = pd.DataFrame({"score": np.random.default_rng(0).integers(30, size=200).astype(float)})
    fpr, tpr, _ = roc_curve(rows.index >= 120, rows.score, drop_intermediate=False)
    limits = curves.thresholds(rows.score)[::-1]
    points = np.column_stack(
        [1 - curves.accepted(part, limits) for part in (rows[:120], rows[120:])]
    )
    np.testing.assert_allclose(np.unique(points, axis=0), np.column_stack([fpr, tpr]), atol=1e-12)
