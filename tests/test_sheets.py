import csv
import datetime
import json
import zipfile

import kept
import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import credo
from credo import InputError, Quantiles
from credo.judgements.targets import parse
from credo.sheets.data import read_data

CLEAN = "target,probability,value\ny[0],0.05,-1.5\ny[0],0.5,2\ny[0],0.95,7.25\nb,0.5,3\n"
EXPECTED = [Quantiles("y[0]", [0.05, 0.5, 0.95], [-1.5, 2, 7.25]), Quantiles("b", [0.5], [3])]
EVERY_KIND = [
    Quantiles(
        "y", [0, 2.5, 50], [0, 1.125, 3], at={"x": 2.0, "g": "a; b=1"}, unit="cm", note="Why"
    ),
    Quantiles(credo.r2, [0.5], [0.25], name="Share explained", weight=0.5, expert="A"),
    credo.Probability("y", 0.01, above=9, at={"x": [1, 2.5], "y": None, "k": 3}),
    credo.Probability("y", 0.3, above=-1, below=2),
    credo.Interval("L[1, 0]", -2, 9, 0.9),
    credo.Histogram("y", [-np.inf, 5, 10, np.inf], [3, 0, 1]),
    credo.Moments("y", mean=-5, sd=2),
    credo.Moments("z", sd=2),
    credo.Correlation("b0", "b1", -0.3),
    credo.Draws("y", [1, 1, 2.5]),
]


def fields(judgements):
    return [
        (type(j), {n: v.tolist() if isinstance(v, np.ndarray) else v for n, v in vars(j).items()})
        for j in judgements
    ]


def read(text, folder, **settings):
    (folder / "sheet.csv").write_bytes(text.encode())
    return credo.read_judgements(folder / "sheet.csv", **settings)


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("-", "\u2212"),
        "Answers, round 2\n,,\n" + CLEAN.replace("\nb", "\n,,\n\nb") + ",,\nc,0.5,\nd,0.5,n/a\n",
        'Value , TARGET,Prob\n"-1,5",y[0],5%\n2,y[0],50 %\n3,b,50%\n"7,25",y[0],95%\n',
        "target,percentile,answer\ny[0],95,7.25\ny[0],50,2\ny[0],5,-1.5\nb,50,3\n",
        "target,5%,50%,95%\ny[0],-1.5,2,7.25\nb,,3,\nc,,,\n",
        "sep=;\nTarget;0,05;0,5;0,95;ID\ny[0];-1,5;2;7,25;1\nb;;3;;2\n",
        "target,q5,Median,P95\ny[0],-1.5,2,7.25\nb,,3\n",
    ],
)
def test_sheets_as_people_save_them(text, tmp_path):
    assert fields(read(text, tmp_path)) == fields(EXPECTED)


def test_workbooks(tmp_path):
    rows = [["Round 2"], [], ["Target", 0.05, 0.5, 0.95], ["y[0]", -1.5, 2, "7,25"], ["b", None, 3]]
    path = workbook(tmp_path / "a.xlsx", [["Read me first"]], rows)
    assert fields(credo.read_judgements(path)) == fields(EXPECTED)
    book = openpyxl.load_workbook(path)
    book.worksheets[-1]["B3"].number_format = "0%"
    book.save(path)
    assert fields(credo.read_judgements(path)) == fields(EXPECTED)
    with pytest.raises(InputError, match="several such sheets: Sheet1 and Sheet2"):
        credo.read_judgements(workbook(path, rows, rows))
    assert len(credo.read_judgements(path, sheet="Sheet2")) == 2
    for cell, cause in ("=1+1", "no saved value"), (datetime.date(2020, 5, 2), "must be a number"):
        with pytest.raises(InputError, match=f"row 6: .*{cause}"):
            credo.read_judgements(workbook(path, [*rows, ["c", 1, cell]]))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("y,0.5,1\ny,95,2", "row 2: the probability '0.5' could be a fraction or a percentage"),
        ("y,50%,1\ny,1,2", "row 3: the probability '1' could be"),
        ("y,150,1", "row 2: a probability lies from 0 to 100%"),
        ('y,0.5,"1,250"', "row 2: value is '1,250', which could be a decimal or thousands"),
        ("y,0.5,1\ny,0.5,2", "row 3: this quantile of y is also in row 2"),
        ("y,0.25,3\ny,0.75,2", "rows 2 and 3: .* decrease"),
        ("y,0.25,3\n,0.75,4", "row 3: there is an answer, and no target"),
        ("y,,3", "row 2: the quantile has no probability"),
        ("y,0.5,about 3", "row 2: value must be a number"),
        ("y,0,5,3", "row 2: there are 4 cells under 3 headings"),
        ("y,0.25,3%\ny,0.75,4", "row 2: some values .* percent sign"),
        ("y,0.5,", "has no answers"),
    ],
)
def test_what_is_ambiguous_names_its_row(rows, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(f"target,probability,value\n{rows}\n", tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "target,25%,50%,75%\ny,0.1,40%,60\n",
        "target,unit,25%,75%\ny,cm,4%,6%\n",
        "target,unit,probability,value\ny,cm,0.25,4%\ny,cm,0.75,6\n",
    ],
)
def test_a_stray_percent_sign_does_not_shrink_a_value(text, tmp_path):
    with pytest.raises(InputError, match=r"row 2: .* percent sign"):
        read(text, tmp_path)


@pytest.mark.parametrize("column", ["weigth", "min", "5th"])
def test_a_column_that_may_hold_answers_is_not_passed_over(column, tmp_path):
    with pytest.raises(InputError, match=f"row 1: the column '{column}'"):
        read(f"target,50%,{column}\ny,1,2\n", tmp_path)


def test_a_model_settles_letter_case_and_catches_names(tmp_path):
    found = read("target,50%,expert\nMU,1,A\nY[0],2,a\nR2,0.5,B", tmp_path, model=kept.observed())
    assert [(j.target, j.expert) for j in found] == [("mu", "A"), ("y[0]", "A"), (credo.r2, "B")]
    with pytest.raises(InputError, match=r"row 2: the model has no site .__import__"):
        read("target,50%\n__import__('os').abort(),1", tmp_path, model=kept.observed())


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_every_kind_reads_back_and_is_not_overwritten(name, tmp_path):
    credo.write_judgements(EVERY_KIND, path := tmp_path / name)
    with pytest.raises(InputError, match="may hold answers"):
        credo.write_judgements(EXPECTED, path)
    with pytest.raises(InputError, match="has a function in it"):
        credo.write_judgements(kept.said(), path, overwrite=True)
    assert fields(credo.read_judgements(path)) == fields(EVERY_KIND)


def test_a_questionnaire_reads_back_once_filled_in(tmp_path):
    asked = [
        Quantiles("y", [10, 90], at={"x": 2}, name="Height at two", unit="cm"),
        credo.Probability("y", above=3),
        credo.Histogram("y", [0, 1, 2]),
        credo.Interval("y", prob=0.8),
    ]
    credo.write_judgements(asked, path := tmp_path / "blank.xlsx")
    assert fields(credo.read_judgements(path, unanswered=True)) == fields(asked)
    sheet = (book := openpyxl.load_workbook(path)).active
    assert sheet["A2"].value.startswith("Height at two: there is only a 10% chance")
    sheet["B2"], sheet["B3"], sheet["B4"], sheet["B6"] = 80, "95 cm", 25, 4
    book.save(path)
    answers = {"Height at two": [80, 95]}, {"y": 0.25}, {"y": [0, 4]}
    expected = [credo.answer([q], a)[0] for q, a in zip(asked, answers, strict=False)]
    assert fields(credo.read_judgements(path)) == fields(expected)


@given(st.text("=+-@';\t\n\" ,a1(", min_size=1).map(str.strip).filter(bool), st.booleans())
def test_text_never_becomes_a_formula(tmp_path_factory, text, as_csv):
    path = tmp_path_factory.mktemp("text") / ("a.csv" if as_csv else "a.xlsx")
    said = [Quantiles("y", [0.5], [1], name=text, note=text, expert=text)]
    credo.write_judgements(said, path)
    assert fields(credo.read_judgements(path)) == fields(said)
    if as_csv:
        lines = path.read_text().splitlines(keepends=True)
        cells = [c for d in ",;\t" for row in csv.reader(lines, delimiter=d) for c in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    else:
        assert all(c.data_type != "f" for r in openpyxl.load_workbook(path).active for c in r)


@given(
    st.text(min_size=1).map(str.strip).filter(bool), st.lists(st.integers(-99, 10**9), max_size=4)
)
def test_the_target_parser_inverts_how_elements_are_written(site, index):
    site = site.replace("\n", "_")
    text = f" {site} [ {' ,'.join(map(str, index))}] " if index else site
    assert parse(text, {site}) == (site, tuple(index))


@given(st.text("ab[]0-1, ()._+"))
def test_the_target_parser_takes_any_text_as_a_name_or_an_element(text):
    name, index = parse(text, {"a"})
    written = name + (str(list(index)) if index else "")
    assert text.strip().startswith(name)
    assert parse(written, {"a"}) == (name, index)


def test_limits(tmp_path):
    with pytest.raises(InputError, match="more rows than the limit of 100,000"):
        read("target,50%\n" + "y,1\n" * 100_001, tmp_path)
    with pytest.raises(InputError, match="the limit is 10"):
        read("target,50%\n" + " " * 2**24, tmp_path)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", b" " * 2**25)
    with pytest.raises(InputError, match="unpacks to 32 MB"):
        credo.read_judgements(tmp_path / "big.xlsx")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "x,y,k,id\n1.5,2.25,1,a\n-2,,0,b\n"),
        ("a.csv", "\ufeffHeights\r\n\r\nID;K;Y;X\r\na;1;2,25;1,5\r\n;;;\r\nb;0;NA;-2\r\n"),
        ("a.json", json.dumps({"X": [1.5, -2], "y": [2.25, None], "k": [1, 0], "id": 3})),
        ("a.json", json.dumps([{"x": 1.5, "y": 2.25, "k": 1, "id": 1}, {"x": -2, "k": 0}])),
    ],
)
def test_data_files(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    data, unused = read_data(tmp_path / name, ["x", "y", "k", "z"])
    assert {n: v.tolist() for n, v in data.items()} == {
        "x": [1.5, -2],
        "y": [2.25, None],
        "k": [1, 0],
    }
    assert (data["k"].dtype.kind, [each.lower() for each in unused]) == ("i", ["id"])


def test_a_stray_word_among_numbers_names_its_row(tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n2\nthree\n")
    with pytest.raises(InputError, match="row 4: x must be a number"):
        read_data(tmp_path / "a.csv", ["x"])
