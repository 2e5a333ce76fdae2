import uuid

import numpy as np
import pandas as pd
import pytest

from osrbench import OsrbenchError
from osrbench.datasets.columns import holds_ids, looks_like_a_split
from osrbench.datasets.spelling import class_names, identities

SURNAMES = [a + b + c for a in "BDKLMNPRST" for b in ("ar", "el", "in", "ov") for c in "aeiouy"]
IDS = {
    "counted": lambda n, _: n + 1,
    "counted from 1001": lambda n, _: n + 1001,
    "counted from anywhere": lambda n, _: n + 52_317,
    "padded": lambda n, _: f"{3 * n + 20:05}",
    "as floats": lambda n, _: float(n),
    "coded": lambda n, _: f"P-{n}",
    "sparse": lambda _, random: random.integers(10**5),
    "in blocks": lambda _, random: "{} {} {}".format(
        *random.integers([100, 100, 1000], [999, 999, 9999])
    ),
    "hashed": lambda _, random: random.bytes(4).hex(),
    "uuid": lambda _, random: uuid.UUID(bytes=random.bytes(16)),
    "dicom": lambda n, _: f"1.2.840.113619.{n}",
    "named": lambda n, _: f"Ms {SURNAMES[n]}",
    "chinese": lambda n, _: f"患者{n}",
}


def day(random):
    return pd.Timestamp("2023-01-01") + pd.Timedelta(days=random.integers(500))


ORDINARY = {
    "age": lambda random: random.integers(18, 95),
    "age in fives": lambda random: 5.0 * random.integers(18),
    "age band": lambda random: f"{(low := 10 * random.integers(10))}-{low + 9}",
    "height": lambda random: int(random.normal(170, 10)),
    "year": lambda random: random.integers(1930, 2020),
    "bytes": lambda random: random.integers(20_000, 900_000),
    "diameter": lambda random: f"{random.uniform(1, 20):.1f}".replace(".", ","),
    "with a unit": lambda random: f"{random.integers(1, 40)} mm",
    "resolution": lambda random: f"{random.integers(5, 30) * 100}x600",
    "sex": lambda random: random.choice(["f", "m", ""]),
    "site": lambda random: random.choice(SURNAMES[:15]),
    "centre": lambda random: f"site {random.integers(6)}",
    "comment": lambda random: f"seen again by Dr {random.choice(SURNAMES[:40])} later on",
    **{
        form: lambda random, form=form: day(random).strftime(form)
        for form in ("%F", "%d.%m.%Y", "%m/%d/%y", "%Y%m%d", "%d-%b-%y", "%B %d, %Y", "%F %T")
    },
}


def labels(count):
    return np.random.default_rng(1).choice(list("abc"), count).tolist()


@pytest.mark.parametrize("kind", IDS)
@pytest.mark.parametrize("people", [30, 200])
def test_ids_are_known_by_their_values(kind, people):
    random = np.random.default_rng(people)
    ids = [str(IDS[kind](number, random)) for number in range(people)]
    values = np.repeat(ids, random.integers(1, 6, people)).tolist()
    assert holds_ids("spalte", values, labels(len(values)))


@pytest.mark.parametrize("kind", ORDINARY)
@pytest.mark.parametrize("count", [60, 240, 1500])
def test_ordinary_columns_are_no_ids(kind, count):
    random = np.random.default_rng(count)
    values = [str(ORDINARY[kind](random)) for _ in range(count)]
    assert not holds_ids("spalte", values, labels(count))
    assert not looks_like_a_split("spalte", values)


def test_the_real_tables_have_ids_only_where_their_authors_say(shared):
    for file, label, expected in (
        # Its lesion numbers are used again for other patients, so they identify nothing.
        ("pad-ufes-20/metadata.csv", "diagnostic", {"patient_id", "img_id"}),
        ("ham10000/HAM10000_metadata", "dx", {"lesion_id", "image_id"}),
    ):
        table = pd.read_csv(shared / "data" / file, dtype=str, keep_default_na=False)
        assert {c for c in table if holds_ids("?", [*table[c]], [*table[label]])} == expected


@pytest.mark.parametrize(
    "spellings",
    [
        ["12", "12.0", "000012", " 12", "12,00", "'0012", "\uff11\uff12", "1.2E+01"],
        ["P-012", "p12", "P 12", "P_0012"],
        ["943 076 5919", "9430765919", "943-076-5919", "9,430,765,919", "9430765919.0"],
    ],
)
def test_one_id_in_many_spellings(spellings):
    keys = identities([*spellings, "120", "1.2", "P120", "0"])
    assert len(set(keys[:-4])) == 1
    assert len(set(keys) - {""}) == 5


@pytest.mark.parametrize(
    "missing",
    ["", "nan", "NA", "#N/A", "n/a", "NULL", "None", "<NA>", "-", "?", "-1.0", "unbekannt", "0"],
)
def test_a_missing_id_is_no_patient(missing):
    keys = identities([missing] * 20 + [str(1 + n // 2) for n in range(40)])
    assert (set(keys[:20]), len(set(keys[20:]) - {""})) == ({""}, 20)


def test_labels_are_merged_only_where_no_doubt_remains():
    labels = ["1", "1.0", "mel\u200b \0", "mel", "007", "2.0", "A+", "A-", "-1"]
    merged = ["1", "1", "mel", "mel", "007", "2.0", "A+", "A-", "-1"]
    assert class_names(dict.fromkeys(labels, "")) == dict(zip(labels, merged, strict=True))
    from_grep = "\x1b[01;31m\x1b[Kmel\x1b[m\x1b[K"
    assert class_names({from_grep: "", "mel": ""}) == {from_grep: "mel", "mel": "mel"}
    for pair in (
        ["7", "007"],
        ["basal cell", "basal_cell"],
        ["1.1", "1.10"],
        ["É", "é"],
        ["mel.", "mel"],
    ):
        with pytest.raises(OsrbenchError, match="differs only in"):
            class_names(dict.fromkeys(pair, ""))
