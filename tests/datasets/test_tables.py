import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from osrbench import OsrbenchError, read_table
from tests.datasets.workbooks import write_workbook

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
        CLEAN.encode("utf-16"),
        CLEAN.replace(",", "\t").encode("utf-16"),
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


@given(st.text("aã0é€ü\u2019", min_size=1), st.sampled_from(["utf-8", "utf-16", "cp1252"]))
def test_any_usual_encoding_gives_the_same_label(label, encoding):
    assert read(f"path,label\na,n{label}s\n".encode(encoding))[0]["label"] == f"n{label}s"


@given(st.text("皮肤aЖ€🙂", min_size=5))
def test_utf_8_is_never_taken_for_another_encoding(label):
    assert read(f"path,label\na,{label}")[0]["label"] == label


def test_a_workbook_reads_as_its_cells_are_shown():
    rows = [["Our clinic"], ["Path", "Label"], ["a.jpg", 1], ["b.jpg", "007"], ["c.jpg", 2.5]]
    write_workbook("t.xlsx", Notes=[["nothing"]], Data=rows)
    found = read_table(Path("t.xlsx"), ["path", "label"])
    assert [row["label"] for row in found] == ["1", "007", "2.5"]
    assert found[0].where == "t.xlsx, row 3"
    write_workbook("t.xlsx", Train=rows, Test=rows)
    with pytest.raises(OsrbenchError, match="sheets Train, Test"):
        read_table(Path("t.xlsx"), ["path", "label"])
    Path("t.xlsx").write_text(CLEAN)
    with pytest.raises(OsrbenchError, match="no workbook"):
        read_table(Path("t.xlsx"), ["path", "label"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,class\na,b", "no column label"),
        ("path,label,Label\na,b,c", "row 1: two columns are named 'label'"),
        ("Title\npath,label\na,b\nc,", "row 4: no label"),
        ("path,label\na,b,c", "row 2: too many cells"),
        ('path,label\na,"b\nc,d', "row 2: a misplaced quote"),
        (b"path,label\na,\x81\x8d", "unknown encoding"),
        ("path,label\n", "no rows"),
        ("", "no column path"),
    ],
)
def test_what_is_ambiguous_names_the_file_the_row_and_the_cause(text, message):
    with pytest.raises(OsrbenchError, match=rf"t\.csv.*{message}"):
        read(text)
