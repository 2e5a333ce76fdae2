import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import osrbench
from tests.support import TINY, cli, detector, install, make_outputs, quick_run

NOISY = '''
import osrbench
print("importing")
class Noisy(osrbench.Detector):
    """Talks in [bold]markup[/], then fails."""
    def fit(self, train): print("fitting"); raise ValueError("no luck")
    def score(self, samples): pass
'''


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "osrbench", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return set(re.findall(r"\| +(\w+)", log))


@pytest.mark.parametrize("command", ["--help", "list"])
def test_help_and_list_import_nothing_heavy(command):
    modules = imported(command)
    assert "typer" in modules
    assert not modules & {"torch", "sklearn", "scipy", "pandas", "matplotlib", "numpy._core"}


def test_one_more_knn_detector_imports_no_torch():
    common = ["run", "--dataset", "digits", "--embedder", TINY, "--detector"]
    table = cli(*common, "knn-radius").stdout
    assert re.search(r"AUROC +\d+\.\d \(\d+\.\d-\d+\.\d\)", table)
    assert not imported(*common, "knn-probability") & {"torch", "timm", "sklearn"}


def test_predicting_from_a_photo_imports_no_table_library(photos):
    osrbench.export(photos, "knn-fusion", embedder=TINY, unknown="grey", out="model")
    modules = imported("predict", "model", photos / "red/0.png")
    assert "torch" in modules
    assert not modules & {"pandas", "pyarrow", "sklearn"}


def test_all_detectors_are_ranked_and_a_failure_is_named(site):
    install(site, "noisy", NOISY, detectors={"noisy": "Noisy"})
    assert "[bold]markup[/]" in cli("list", "detectors").stdout
    names = {each["name"] for each in json.loads(cli("list", "detectors", "--json").stdout)}
    names = {name for name in names if "network" not in detector(name).needs}
    assert len(names) > 25
    arguments = ["run", "--dataset", make_outputs(), "--unknown", "3", "--detector", "all"]
    done = cli(*arguments, status=1)
    assert "noisy failed: ValueError: no luck" in done.stderr
    ranked = re.findall(
        r"^ *\d+\*? +\S+ +([a-z-]+)(?: \(revision \d\))? +(\d+\.\d) \(", done.stdout, re.M
    )
    assert {name for name, _ in ranked} == names - {"noisy"}
    assert [float(oscr) for _, oscr in ranked] == sorted(
        (float(v) for _, v in ranked), reverse=True
    )
    records = json.loads(cli(*arguments, "--json", status=1).stdout)
    assert {record["name"] for record in records} == {
        path.name for path in Path("results").iterdir()
    }


def test_one_plugins_options_are_shown():
    assert re.search(r"k +26 +int >= 1 \| auto +Neighbours", cli("list", "knn-probability").stdout)


def test_data_check_reports_and_fails_on_an_unreadable_image(photos):
    (photos / "red/0.png").write_bytes((photos / "blue/0.png").read_bytes())
    assert "1 sets, 1 with conflicting labels" in cli("data", "check", photos).stdout
    (photos / "red/1.png").write_text("text")
    done = cli("data", "check", photos, status=1)
    assert "1 with conflicting labels" in done.stdout
    assert "red/1.png" in done.stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --dataset digts --detector msp", "Did you mean 'digits'"),
        ("run --dataset absent.csv --detector msp", "no file or folder absent.csv"),
        ("run --dataset digits --detector msp --reject-rate 5", "between 0 and 1"),
        ("run --dataset digits --detector msp --reject-rate 0.001", "needs 999 validation samples"),
        ("run --dataset digits --detector msp --device tpu", "no device 'tpu'"),
        ("run --dataset digits --detector msp --embedder frozen:weights=x.pt", "no such file"),
        ("data fetch pad-ufes-20", "imgs_part_1.zip"),
        ("list detecters", "Did you mean 'detectors'"),
        ("report .", "not a record"),
        ("predict . a.jpg", "not a model"),
        ("report results/RECORD", "There is no record results/RECORD"),
        ("run --detector msp --board absent", "There is no board absent"),
        ("sweep .", "Name the plan's file"),
    ],
)
def test_a_mistake_gets_a_short_message(command, message):
    done = cli(*command.split(), status=1)
    assert message in done.stderr
    assert not done.stdout


def test_a_folder_of_records_names_them(photos):
    record = quick_run(photos)
    assert f"inside it: results/{record.name}." in cli("report", "results", status=1).stderr
