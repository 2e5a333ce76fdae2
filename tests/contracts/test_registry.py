import pytest

import osrbench
from osrbench import OsrbenchError
from osrbench.contracts import registry
from tests.support import detector, install

ONE = '''
import osrbench
class One(osrbench.Detector):
    """Does one thing."""
    def fit(self, train): pass
    def score(self, samples): return samples.embeddings[:, 0]
'''


def test_options_are_typed():
    found = detector("knn-probability: k = 5, probability=0.7,weights=uniform").options
    assert found == {
        "space": "embeddings",
        "weights": "uniform",
        "keep": 1,
        "k": 5,
        "probability": 0.7,
    }
    assert detector("knn-radius:radius=none").radius is None


def test_a_value_may_hold_commas_colons_and_equals_signs():
    assert registry.parse_options("weights=C:/a,b/lr=3.pt,image-size=8") == {
        "weights": "C:/a,b/lr=3.pt",
        "image_size": "8",
    }


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("knn-raduis", "Did you mean 'knn-radius'"),
        ("knn-radius:raduis=1", "Did you mean 'radius'"),
        ("knn-radius:radius=-1", "greater than 0"),
        ("knn-radius:radius=nan", "finite"),
        ("knn-radius:radius=0,7", "valid number"),
        ("knn-probability:k=many", "valid integer.*'auto'"),
        ("knn-probability:k=1,k=2", "each option once"),
        ("knn-probability:5", "key=value"),
        ("msp:space=features", "'logits'"),
    ],
)
def test_mistakes_name_their_remedy(spec, message):
    with pytest.raises(OsrbenchError, match=message):
        detector(spec)


def test_two_plugins_with_one_name_name_both_packages(site):
    install(site, "rival", ONE, detectors={"msp": "One"})
    with pytest.raises(OsrbenchError, match="osrbench and rival both provide"):
        detector("msp")


def test_a_broken_plugin_is_reported_and_breaks_no_other(site):
    install(site, "broken", "import not_installed", detectors={"broken": "One"})
    install(site, "sound", ONE, detectors={"sound": "One"})
    listed = {each.name: each for each in osrbench.plugins("detectors")}
    assert [name for name, each in listed.items() if each.error] == ["broken"]
    assert "not_installed" in listed["broken"].error
    assert (listed["sound"].package, listed["sound"].summary) == ("sound", "Does one thing.")


def test_state_that_could_not_be_recorded_is_refused():
    with pytest.raises(OsrbenchError, match="Declare options as fields"):
        type("Custom", (osrbench.Detector,), {"__init__": lambda self, k=1: None})


def test_every_built_in_option_is_explained():
    for listing in osrbench.plugins():
        [about] = osrbench.describe_plugin(listing.name)
        assert listing.summary
        assert about["citation"] or listing.name in ("frozen", "classifier", "no-image")
        assert all(option["help"] for option in about["options"]), listing.name
