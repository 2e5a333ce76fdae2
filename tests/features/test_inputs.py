"""`--input`: columns beside the image."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import osrbench
from osrbench import OsrbenchError
from osrbench.datasets import cells
from osrbench.datasets.inputs import chosen_inputs, listed_samples
from osrbench.features.encoding import fit_column
from osrbench.leaderboards.board import load_board
from osrbench.runner.planning import plan
from tests.support import ROOT, Thumbnails, blobs, cli, forge, make_outputs, quick_run

CLASSES = ["red", "green", "blue", "grey"]
INPUTS = ["age", "site"]
BOARD = Path("boards/clinic")


@pytest.fixture
def clinic():
    """Photos that tell red from the rest, and ages that tell green from blue and grey."""
    random, count = np.random.default_rng(0), 400
    classes = np.arange(count) // 2 % 4
    Path("photos").mkdir()
    for row, number in enumerate(classes):
        pixels = random.integers(0, 150, (2, 2, 3)) + np.array([100, 0, 0]) * (number == 0)
        Image.fromarray(pixels.astype(np.uint8)).save(f"photos/{row}.png")
    table = pd.DataFrame(
        {
            "path": [f"photos/{row}.png" for row in range(count)],
            "label": np.take(CLASSES, classes),
            "group": [f"P{row // 2}" for row in range(count)],
            "age": (np.take([30, 20, 45, 85], classes) + random.normal(0, 4, count)).round(),
            "site": random.choice(["arm", "back", "face"], count),
        }
    )
    table.to_csv("clinic.csv", index=False)
    return table


def run(detector="knn-radius", **options):
    return quick_run("clinic.csv", detector, **{"input": INPUTS} | options)


def first_fold(**options):
    asked = {"dataset": "clinic.csv", "embedder": Thumbnails, "unknown": "grey", "input": INPUTS}
    experiment = plan(asked | options)
    return experiment.source.task, experiment.features()[0]


def test_inputs_tell_what_the_image_cannot_and_make_another_entry(clinic):
    blind, informed = run(input=[]), run(input=["Site", "age"])
    assert informed.inputs == INPUTS
    assert informed.name != blind.name != run(input="age").name != informed.name
    assert informed.metrics["top1"].value > 0.9 > blind.metrics["top1"].value
    assert informed.metrics["near.auroc"].value > 0.9 > blind.metrics["near.auroc"].value
    assert "inputs" not in (blind.folder / "record.json").read_text()
    osrbench.verify("results")


def test_a_detector_at_unit_length_sees_an_extreme_number(clinic):
    assert run("knn-distance:k=5").metrics["near.auroc"].value > 0.9


def test_the_inputs_alone_can_be_run(clinic):
    record = run("msp", embedder="no-image")
    assert record.metrics["top1"].value > 0.8


def test_a_record_is_not_reused_once_the_values_change(clinic):
    before = run()
    clinic.assign(age=clinic.age[::-1].to_numpy()).to_csv("clinic.csv", index=False)
    assert run().scores_hash != before.scores_hash


def test_the_logits_follow_from_the_joined_features_and_their_head(clinic):
    test = first_fold()[1].test
    logits = test.features @ test.head_weight.T + test.head_bias
    np.testing.assert_allclose(logits, test.logits, atol=1e-3)


def flipped(values, rows=3):
    return pd.concat([values[:rows] + "x", values[rows:]])


LEAKS = {
    "label": (lambda t: t.label, "is the label"),
    "code": (lambda t: t.label.map(CLASSES.index) * 7, "is the label"),
    "typed": (lambda t: flipped(t.label.str.upper()), "is the label"),
    "subtype": (lambda t: t.label + "-" + t.site, "is the label"),
    "is_warm": (lambda t: t.label == "red", "is the label"),
    "is_unknown": (lambda t: t.label == "grey", "is the label"),
    "group": (lambda t: t.group, "identifies"),
    "ref": (lambda t: "X" + t.group, "identifies"),
    "serial": (lambda t: t.index + 1000, "identifies"),
    "size": (lambda t: t.age.where((t.label != "red") | (t.site == "arm")), "of red has none"),
    "weight": (lambda t: t.age.astype(str).where(t.label != "grey", "N/A"), "100% of grey"),
    "smokes": (lambda t: t.site.where(t.label != "blue", "unknown"), "100% of blue"),
    "species": (lambda t: "human", "same value"),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_leaking_column_is_refused_before_any_training(clinic, name, empty_cache):
    make, reason = LEAKS[name]
    clinic.assign(**{name: make(clinic)}).to_csv("clinic.csv", index=False)
    Thumbnails.calls.clear()
    with pytest.raises(OsrbenchError, match=f"{name} cannot be an input: .*{reason}"):
        run(input=["age", name])
    assert not Thumbnails.calls


def test_blanks_at_random_and_telling_measurements_are_no_leak(clinic):
    random = np.random.default_rng(1)
    clinic["age"] = clinic.age.where(random.random(len(clinic)) > 0.3)
    clinic["depth"] = clinic.label.map(CLASSES.index) + random.normal(0, 0.1, len(clinic))
    clinic.to_csv("clinic.csv", index=False)
    assert run(input=["age", "depth"]).inputs == ["age", "depth"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input": "all"}, "clinic.csv declares none"),
        ({"input": "agee"}, "Did you mean 'age'"),
        ({"input": "group", "group_by": "group"}, "gives the groups"),
        ({"input": "seen"}, "Write dates as numbers"),
        ({"input": "weight"}, "holds numbers, and also 'heavy'"),
    ],
)
def test_a_column_that_cannot_be_read_is_explained(clinic, options, message):
    clinic["seen"] = pd.date_range("2020-01-01", periods=len(clinic))
    clinic["weight"] = (clinic.age + 0.5).astype(str).where(clinic.index % 25 > 0, "heavy")
    clinic.to_csv("clinic.csv", index=False)
    with pytest.raises(OsrbenchError, match=message):
        run(**options)


def test_pad_ufes_20_offers_its_complete_columns_and_none_of_the_others(shared):
    dataset, samples = listed_samples("pad-ufes-20", shared / "data")
    table = load_board(ROOT / "leaderboards/skin/pad-ufes-20/SEK").task.table
    safe = chosen_inputs(["all"], dataset, samples, table, None)
    assert safe.shape == (2298, 8)
    assert (safe != "").all(axis=None)
    others = samples[0].attributes.keys() - {*safe}
    with pytest.raises(OsrbenchError) as refusal:
        chosen_inputs([*others], dataset, samples, table, None)
    assert {problem.split()[0] for problem in refusal.value.problems} == others


def test_other_rows_leave_the_encoding_of_training_and_of_each_other_as_it_is(clinic):
    task, before = first_fold()
    tested = task.rows(0, "test").index
    changed = [*tested[1::4], *task.rows(0, "validation").index[::4]]
    clinic.loc[changed, ["age", "site"]] = 500.5, "scalp"
    clinic.to_csv("clinic.csv", index=False)
    after = first_fold()[1]
    for name in ("embeddings", "features"):
        np.testing.assert_array_equal(before.train[name], after.train[name])
        same = (before.test[name] == after.test[name]).all(1)
        assert same.tolist() == [row not in changed for row in tested]


def test_numbers_and_categories_are_encoded_as_worked_out_on_paper():
    age = fit_column("age", ["10", "30", "", "unk"], range(4))
    on_the_arc = age.encode(["20", "", "40", "9999", "-20"]) * np.pi / 8
    expected = [[0, 1], [0, 1], [0.5**0.5, 0.5**0.5], [1, 0], [-1, 0]]
    np.testing.assert_allclose(on_the_arc, expected, atol=1e-12)
    site = fit_column("site", ["arm"] * 9 + ["ear"] * 3 + ["toe"] * 3, [*range(12), 12, 12, 12])
    assert site.shares == {"arm": 0.75, "ear": 0.25}  # one patient alone has toe
    encoded = site.encode(["arm", "ear", "toe", "lip", ""])
    assert encoded.tolist() == [[0.25, -0.25], [-0.75, 0.75], [0, 0], [0, 0], [0, 0]]


@given(st.floats(-98, 1e9).map(lambda number: round(number, 4)))
def test_a_number_is_read_with_a_point_or_a_comma(number):
    for text in (f"{number}", f"{number:f}", f"{number:f}".replace(".", ",")):
        assert cells.number(cells.plain(text)) == number


def test_far_samples_borrow_the_inputs_of_known_test_samples(clinic):
    Path("strange/pink").mkdir(parents=True)
    for number in range(30):
        Image.new("RGB", (2, 2), (200, number, 200)).save(f"strange/pink/{number}.png")
    task, fold = first_fold(far="strange", embedder="no-image")
    known = fold.test.features[task.sets(task.rows(0, "test")) == "known"]
    np.testing.assert_array_equal(fold.far["strange"].features, known[:30])


@pytest.fixture
def board(clinic):
    osrbench.new_board(BOARD, "clinic.csv", unknown="grey")
    osrbench.publish_features(BOARD, Thumbnails, "thumbs")
    osrbench.run(board=BOARD, features="thumbs", detector=["msp", "knn-distance"])
    return osrbench.run(board=BOARD, features="thumbs", detector="msp", input=INPUTS)[0]


def test_entries_with_inputs_rank_apart(board):
    blind, informed = osrbench.leaderboard(BOARD, "out")
    assert [(s.name, len(s.entries)) for s in (blind, informed)] == [
        ("clinic", 2),
        ("clinic/with-inputs", 1),
    ]
    assert "reading" not in Path("out/clinic/leaderboard.md").read_text()
    assert "reading age, site" in Path("out/clinic/with-inputs/leaderboard.md").read_text()
    assert 'rankings.set("clinic/with-inputs"' in Path("out/index.html").read_text()
    assert cli("leaderboard", BOARD).stdout.count("Percentages with") == 2
    command = informed.command(informed.entries[0])
    shown = cli(*command.split()[1:]).stdout
    assert "--input age --input site" in command
    assert "split, with inputs" in shown
    assert "knn-distance" not in shown
    gap = osrbench.compare(informed.entries[0].title, blind.entries[0].title, BOARD)
    assert gap["top1"].sign == 1


def test_a_suite_ranks_them_apart_too_and_a_sweep_takes_them(clinic):
    osrbench.new_board("suite", "clinic.csv", unknown="each")
    osrbench.publish_features("suite", Thumbnails, "thumbs")
    runs = "[[runs]]\n[[runs]]\ninput = ['age']"
    Path("plan.toml").write_text(
        f"boards = 'suite'\nfeatures = 'thumbs'\ndetectors = 'msp'\n{runs}"
    )
    cli("sweep", "plan.toml")
    suites = [each for each in osrbench.leaderboard("suite") if each.is_suite]
    assert [(s.name, len(s.entries), s.example.inputs, s.incomplete) for s in suites] == [
        ("suite", 1, [], []),
        ("suite/with-inputs", 1, ["age"], []),
    ]


def test_a_record_cannot_hide_its_inputs_from_a_rerun(board):
    assert "Records run again: 3." in cli("verify", "--rerun", BOARD).stderr
    shutil.rmtree(osrbench.run(board=BOARD, features="thumbs", detector="msp")[0].folder)
    forge(board, lambda fields: fields.update(inputs=[], inputs_hash=None))
    assert "another score" in cli("verify", "--rerun", BOARD, status=1).stderr


def test_without_the_table_a_rerun_names_the_record_and_passes(board):
    Path("clinic.csv").unlink()
    said = cli("verify", "--rerun", BOARD).stderr
    assert "Records run again: 2." in said
    assert "need the table of clinic.csv" in said
    assert "reading age, site + msp" in said
    with pytest.raises(OsrbenchError, match="--input needs the dataset's table"):
        osrbench.run(board=BOARD, features="thumbs", detector="energy", input="age")


def test_published_features_never_hold_inputs(board):
    assert "inputs" not in (BOARD / "features/thumbs/features.json").read_text()
    with pytest.raises(OsrbenchError, match="hold no inputs"):
        osrbench.publish_features(BOARD, Thumbnails, "more", input="age")


@pytest.fixture
def model(clinic):
    options = {"embedder": "snn-embeddingnet:image_size=16,epochs=1", "unknown": "grey"}
    osrbench.export("clinic.csv", "knn-radius", out="model", input=INPUTS, **options)
    return osrbench.Model("model"), osrbench.load_scores(run(**options)).query("part == 'test'")


def test_a_model_with_inputs_predicts_from_a_table_what_the_run_measured(clinic, model):
    model, scores = model
    rows = clinic.set_index("path", drop=False).loc["photos/" + scores.id].drop(columns="label")
    rows.to_csv("new.csv", index=False)
    printed = json.loads(cli("predict", "model", "new.csv", "--json").stdout)
    assert [each["predicted"] for each in printed] == scores.predicted.tolist()
    assert [each["rejected"] for each in printed] == scores.rejected.tolist()
    np.testing.assert_allclose([each["score"] for each in printed], scores.score, rtol=0.01)
    in_memory = [row | {"path": Image.open(row["path"])} for row in rows.to_dict("records")]
    for given_as in (rows, in_memory):
        found = [each.score for each in model.predict(given_as)]
        np.testing.assert_allclose(found, [each["score"] for each in printed], rtol=1e-4)
    assert "inputs: age, site" in Path("model/README.md").read_text()


def test_a_model_takes_blanks_and_new_categories_and_names_the_rows_it_cannot_use(model, capsys):
    model, photo = model[0], {"path": "photos/2.png", "age": 20}
    blank, unseen = model.predict([photo | {"site": None}, photo | {"site": "scalp"}])
    assert blank.score == pytest.approx(unseen.score)
    assert "never saw them as site: 'scalp'" in capsys.readouterr().err
    rows = "path,age,site\nphotos/0.png,old,arm\nphotos/gone.png,85,arm\n2.png,20,\n"
    Path("new.csv").write_text(rows)
    with pytest.raises(OsrbenchError, match=r"(?s)row 2: age is 'old'.*gone\.png") as error:
        model.predict("new.csv")
    assert [each.score for each in error.value.predictions] == [pytest.approx(blank.score, 1e-4)]
    for wrong, message in (("photos/2.png", "Give a table"), (photo, "has no site")):
        with pytest.raises(OsrbenchError, match=message):
            model.predict(wrong)


def test_a_model_with_inputs_is_assessed_and_enrols(clinic, model):
    model, scores = model
    tested = clinic[clinic.path.isin("photos/" + scores.id)]
    tested.to_csv("other.csv", index=False)
    record = model.assess("other.csv", "assessed")
    known = scores.query("set == 'known'")
    assert record.inputs == INPUTS
    assert record.metrics["top1"].value == pytest.approx((known.predicted == known.label).mean())
    grey = tested[tested.label == "grey"]
    named = [each.predicted for each in model.enrol("grey", grey[:20]).predict(grey[20:])]
    assert named.count("grey") > len(named) / 2
    tested.drop(columns="age").to_csv("other.csv", index=False)
    with pytest.raises(OsrbenchError, match="also reads age"):
        model.assess("other.csv", "assessed")


@pytest.mark.parametrize("has_logits", [False, True])
def test_arrays_take_inputs_too(has_logits):
    points, labels = blobs()
    arrays = {"embeddings": points, "age": labels + np.random.default_rng(0).normal(size=400)}
    arrays |= {"logits": points[:, :3]} if has_logits else {}
    parts = np.take(["train", "train", "validation", "test"], np.arange(400) // 4 % 4)
    make_outputs(**arrays, split=np.where(labels == 3, "test", parts))
    options = {"unknown": "3", "input": "age"}
    scores = osrbench.load_scores(osrbench.run("outputs.npz", "energy", **options)[0])
    model = osrbench.Model(osrbench.export("outputs.npz", "energy", out="model", **options))
    found = np.array([each.score for each in model.predict(arrays)])
    np.testing.assert_allclose(found[scores.id.astype(int)], scores.score, rtol=0.01, atol=0.01)
    with pytest.raises(OsrbenchError, match="also needs age"):
        model.predict({name: array for name, array in arrays.items() if name != "age"})


def test_onnx_is_refused_before_any_training(clinic):
    pytest.importorskip("onnxscript")
    with pytest.raises(OsrbenchError, match="reads the image alone"):
        osrbench.export("clinic.csv", "msp", out="m", unknown="grey", input="age", format="onnx")
