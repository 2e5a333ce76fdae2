"""Referral, enrolment and another site's data, on models of arrays."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import osrbench
from osrbench import OsrbenchError
from osrbench.records import referrals
from osrbench.storage.hashing import file_digests
from tests.support import ROOT, blobs, cli

CLASSES = np.array(["mel", "nev", "sek", "rare"])


def site(name, count=1200, seed=0, shift=0.0, spread=1.2, keep=slice(None)):
    points, labels = blobs(count, spread=spread, seed=seed)
    np.savez(name, embeddings=points[keep] + shift, labels=CLASSES[labels][keep])
    return points[keep] + shift, CLASSES[labels][keep]


def exported(detector="knn-radius", **options):
    site("home.npz")
    options = {"unknown": "rare", "protect": "mel", "out": "model"} | options
    return osrbench.Model(osrbench.export("home.npz", detector, **options))


def share(predictions, among, holds):
    return np.mean([bool(holds(p)) for p, ours in zip(predictions, among, strict=True) if ours])


def test_a_model_refers_the_samples_that_its_record_does():
    model, (points, _) = exported(), site("home.npz")
    [record] = osrbench.run("home.npz", "knn-radius", unknown="rare", protect="mel")
    scores, found = osrbench.load_scores(record), model.predict(points)
    assert model.description.protections[0].threshold == record.protections[0].thresholds[0]
    expected = referrals.referred(record, scores)
    assert [bool(found[int(name)].refer) for name in scores["id"]] == expected.tolist()
    assert {p.refer for p in found if p.predicted == "mel" and not p.rejected} == {"might be mel"}


def test_five_folds_give_thresholds_that_hold_for_the_exported_model():
    rare = (np.arange(2400) % 4 > 0) | (np.arange(2400) < 200)  # 50 of mel
    site("few.npz", 2400, spread=1.6, keep=rare)
    options = {"unknown": "rare", "protect": "mel"}
    one = osrbench.Model(osrbench.export("few.npz", "msp", out="one", **options))
    five = osrbench.Model(osrbench.export("few.npz", "msp", out="five", folds=5, **options))
    assert [each.description.protections[0].groups for each in (one, five)] == [6, 50]
    assert "support a rate of 86%" in Path("one/README.md").read_text()
    points, labels = site("fresh.npz", 8000, seed=1, spread=1.6)
    found = five.predict(points)
    assert 0.85 < share(found, labels == "mel", lambda p: p.refer) < 0.99
    common = np.isin(labels, ["nev", "sek"])
    assert share(found, common, lambda p: p.rejected) == pytest.approx(0.05, abs=0.025)


@pytest.mark.parametrize("detector", ["knn-probability", "knn-fusion", "max-logit"])
def test_ten_samples_teach_a_class_at_little_cost(detector):
    model, (points, labels) = exported(detector), site("fresh.npz", 2000, seed=1)
    files, old = file_digests(model.folder), labels != "rare"
    more = model.enrol("rare", site("ten.npz", 40, seed=2, keep=slice(3, None, 4))[0])
    before, after = model.predict(points), more.predict(points)

    assert share(after, ~old, lambda p: p.predicted == "rare" and not p.rejected) > 0.5
    top1 = [np.mean(([p.predicted for p in found] == labels)[old]) for found in (before, after)]
    assert top1[0] - top1[1] < 0.07
    for then, now in zip(before, after, strict=True):
        assert now.refer == then.refer
        assert now.predicted == "mel" or then.predicted != "mel"
        assert (sum(now.probabilities.values()), len({*now.top3})) == (pytest.approx(1), 3)
    assert more.predict(30 * np.eye(8)[3])[0].rejected or detector == "knn-probability"
    assert (file_digests(model.folder), model.classes) == (files, ["mel", "nev", "sek"])


@pytest.mark.parametrize(("offset", "least", "most"), [(1.5, 0.3, 0.08), (30, 0.99, 0)])
def test_a_class_among_the_old_ones_is_learnt_and_one_apart_costs_nothing(offset, least, most):
    """Trained features often put a new class's samples beside those of several old classes."""
    site("tight.npz", spread=0.4)
    model = osrbench.Model(osrbench.export("tight.npz", "msp", unknown="rare", out="model"))
    points, labels = site("fresh.npz", seed=1, spread=0.4)
    old = points[labels != "rare"]
    new = old + offset * np.eye(8)[7]
    more = model.enrol("odd", new[:10])
    recall, cost = (np.mean([p.predicted == "odd" for p in more.predict(x)]) for x in (new, old))
    assert recall > least
    assert cost <= most


def test_enrolling_from_the_command_line_adds_to_a_new_folder():
    exported(protect="rare")
    site("ten.npz", 40, seed=2, keep=slice(3, None, 4))
    np.savez("one.npz", embeddings=6 * np.eye(8)[[5]])
    cli("enrol", "model", "Rare ", "ten.npz", "--out", "second")
    cli("enrol", "second", "odd", "one.npz", "--out", "third")
    found = osrbench.predict("third", [3 * np.eye(8)[3], 6 * np.eye(8)[5]])
    assert [(p.predicted, p.rejected) for p in found] == [("rare", False), ("odd", False)]
    assert "might be rare" in found[0].refer
    assert "measured before this enrolment" in Path("third/README.md").read_text()
    for name, out, cause in [("NEV", "x", "trained on nev"), ("a", "model", "stays as it is")]:
        done = cli("enrol", "model", name, "ten.npz", "--out", out, "--overwrite", status=1)
        assert cause in done.stderr


@pytest.mark.parametrize("enrols", [False, True])
def test_another_sites_record_holds_the_models_own_decisions(enrols):
    model = exported()
    model = model.enrol("rare", 3 * np.eye(8)[3], out="more") if enrols else model
    points, labels = site("away.npz", 400, seed=1, shift=0.4)
    assert "Record:" in cli("assess", model.folder, "away.npz").stdout
    [folder] = osrbench.verify("results")
    record, found = osrbench.load_record(folder), model.predict(points)
    assert record.protocol.options.unknown == ["rare"] * (not enrols)
    assert record.protections[0].missed == sum(
        not p.refer for p in np.array(found)[labels == "mel"]
    )
    assert record.metrics["referred"].value == pytest.approx(np.mean([p.refer > "" for p in found]))
    cli("report", folder, "--out", "away.html")
    with pytest.raises(OsrbenchError, match="went into this model"):
        model.assess("home.npz")


def test_another_site_sets_the_thresholds_anew():
    model = exported()
    site("away.npz", 2000, seed=1, shift=0.8)
    cli("recalibrate", "model", "away.npz", "--protect", "mel=0.95", "--out", "theirs")
    points, labels = site("later.npz", 4000, seed=2, shift=0.8)
    before, after = model.predict(points), osrbench.predict("theirs", points)
    assert share(before, labels != "rare", lambda p: p.rejected) > 0.1
    assert share(after, labels != "rare", lambda p: p.rejected) == pytest.approx(0.05, abs=0.02)
    assert share(after, labels == "mel", lambda p: p.refer) > 0.93
    with pytest.raises(OsrbenchError, match="cannot set its thresholds"):
        model.recalibrate("home.npz")


def test_the_study_measures_enrolment():
    site("home.npz")
    osrbench.new_board("board", "home.npz", unknown="rare")
    main = runpy.run_path(ROOT / "studies/clinic/enrolment.py")["main"]
    main(["board", "--out", "found.csv"])
    found = pd.read_csv("found.csv").query("space == 'features' and task == 'mean'")
    recall = found.query("figure == 'recall'").set_index("photos")
    assert recall["value"][1] < recall["low"][20] < recall["value"][20] < recall["high"][20]
