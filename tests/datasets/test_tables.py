import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from osrbench import OsrbenchError, read_table

CLEAN = "path,label\na.jpg,NA\nb.jpg,None\nc.jpg,007\n"


def read(text):
    Path("t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(Path("t.csv"), ["path", "label"])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("path,label", "Path,LABEL"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("b.jpg", "path,label\nb.jpg"),
        'Our clinic, "spring"\n\n' + CLEAN.replace(",", ";"),
    ],
)
def test_a_table_saved_again_reads_the_same(text):
    assert read(text) == [
        {"path": "a.jpg", "label": "NA"},
        {"path": "b.jpg", "label": "None"},
        {"path": "c.jpg", "label": "007"},
    ]


@given(
    st.lists(st.text('a0é,;"\t\n ', min_size=1).map(str.strip).filter(bool), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_label_survives(labels, delimiter):
    with open("t.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [("path", "label"), *(("x", v) for v in labels)]
        )
    assert [row["label"] for row in read_table(Path("t.csv"), ["path", "label"])] == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,class\na,b", "no column label"),
        ("path,label,Label\na,b,c", "row 1: two columns are named 'label'"),
        ("Title\npath,label\na,b\nc,", "row 4: no label"),
        ("path,label\na,b,c", "row 2: too many cells"),
        ('path,label\na,"b\nc,d', "row 2: a misplaced quote"),
        ("path,label\na,é".encode("cp1252"), "row 2: not UTF-8"),
        ("path,label\n", "no rows"),
        ("", "no column path"),
    ],
)
def test_what_is_ambiguous_names_the_file_the_row_and_the_cause(text, message):
    with pytest.raises(OsrbenchError, match=rf"t\.csv.*{message}"):
        read(text)
