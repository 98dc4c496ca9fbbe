import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from prostatecad import InputError
from prostatecad.clinical import columns as clinical
from prostatecad.clinical.identity import find_patient_column
from prostatecad.learning.model_table import model_table, read_outcome, read_predictor
from prostatecad.tables import sheet as sheet_module
from prostatecad.tables import workbook
from prostatecad.tables.numbers import numbers
from prostatecad.tables.sheet import read_sheet
from prostatecad.tables.write import write_csv

CLEAN = "patient,psa,grade,site\n007,5.8,3+4,Zürich\n008,12,4+3,Köln\n009,0.1,3+3,Köln\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def run(content, *expect):
        (tmp_path / "sheet.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_sheet(tmp_path / "sheet.csv", expect)

    return run


@pytest.fixture
def column(read):
    return lambda name, *cells: read(f"n;{name}\n" + "".join(f"{i};{cell}\n" for i, cell in enumerate(cells)))


def assert_clean(sheet):
    assert sheet.texts("patient") == ["007", "008", "009"]
    assert numbers(sheet, "psa") == [5.8, 12, 0.1]
    assert [grade.isup for grade in clinical.grades(sheet, "grade")] == [2, 3, 1]
    assert sheet.texts("site") == ["Zürich", "Köln", "Köln"]


SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "separator line": "sep=;\n" + GERMAN,
    "title": "Biopsies, 2024,,\nExported by,someone,,\n,,,\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "padding": CLEAN.replace(",", " , "),
    "margins": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "totals": CLEAN + "Total,17.9,,\nMin,0.1,,\nMax,12,,\nAll values were checked twice\n",
    "units row": CLEAN.replace("site\n", "site\n,ng/ml,,\n"),
    "repeated header": CLEAN.replace("009", "patient,psa,grade,site\n009"),
    "header spelling": CLEAN.replace("patient,psa", " Patient ,PSA (ng/mL)"),
    "typed values": CLEAN.replace("5.8", '"5,8"').replace("12", "12 ng/ml").replace("0.1", "<0.1"),
    "protected IDs": CLEAN.replace("007", "'007").replace("008", '"=""008"""'),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_csv_as_people_save_it_reads_like_the_clean_one(read, name):
    assert_clean(read(SAVED[name]))


@pytest.fixture
def book(tmp_path):
    made = openpyxl.Workbook()
    made.active.append(["Read me first"])
    page = made.create_sheet("Data")
    for row in (["Study"], [], *(line.split(",") for line in CLEAN.splitlines())):
        page.append(row)
    page["A4"], page["B4"], page["B5"] = 7, 5.8, 12
    page["A4"].number_format = "000"
    page.merge_cells("D5:D6")
    page["Z900000"].number_format = "0.0"
    made.save(tmp_path / "book.xlsx")
    return made, tmp_path / "book.xlsx"


def test_a_workbook_reads_like_the_clean_csv(book):
    _, path = book
    assert_clean(read_sheet(path))
    assert read_sheet(Path(f"{path}::Data")).row_numbers == [4, 5, 6]
    with pytest.raises(InputError, match="no worksheet 'Other'"):
        read_sheet(Path(f"{path}::Other"))


def test_stored_numbers_are_never_ambiguous_and_a_grade_turned_date_is_refused(book):
    made, path = book
    page = made["Data"]
    page["B4"], page["B5"], page["B6"], page["C4"] = 1.234, "5,8", 3, datetime.datetime(2024, 4, 3)
    made.save(path)
    assert numbers(read_sheet(path), "psa") == [1.234, 5.8, 3]
    with pytest.raises(InputError, match="Row 4, column grade"):
        clinical.grades(read_sheet(path), "grade")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"patient,psa\n", "no rows"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"\xd0\xcf\x11\xe0", "old or password-protected"),
        (bytes(range(256)), "not text"),
        (CLEAN.replace("5.8", "5,8"), "Row 2 .* 5 cells"),
        (CLEAN.replace("Zürich", '"Zürich'), "quotation mark in or after row 2"),
        (CLEAN.replace("site", "psa"), "2 columns named"),
        (CLEAN.replace("psa", "age"), "no column 'psa'. Its columns are: patient, age"),
    ],
)
def test_unreadable_sheets_are_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content).texts("psa")


@pytest.mark.parametrize(
    ("module", "limit"),
    [(sheet_module, "MAX_BYTES"), (sheet_module, "MAX_ROWS"), (workbook, "MAX_BYTES"), (workbook, "MAX_CELLS")],
)
def test_a_sheet_past_a_limit_is_refused(book, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(InputError, match="limit"):
        read_sheet(book[1])


def test_a_missing_file_or_a_worksheet_of_a_csv_is_refused(read, tmp_path):
    read(CLEAN)
    for name, message in (("gone.csv", "no sheet gone"), ("sheet.csv::Data", "not a workbook")):
        with pytest.raises(InputError, match=message):
            read_sheet(tmp_path / name)


def test_data_that_resembles_a_summary_is_kept(read):
    assert len(read("name,psa\nMax,4\n#12,5\nTom,6\n").rows) == 3
    assert len(read("surgery,psa\ntotal,4\npartial,5\ntotal,6\n").rows) == 3


def test_our_own_tables_read_back(tmp_path):
    write_csv(tmp_path / "t.csv", [{"patient": "=1+1", "PSMA::GLCM::cm.info.corr.1": -1.234}])
    sheet = read_sheet(tmp_path / "t.csv")
    assert (sheet.texts("patient"), numbers(sheet, sheet.columns[1])) == (["=1+1"], [-1.234])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "5"], [1.234, 5]),
        (["1,234", "5,8"], [1.234, 5.8]),
        (["1.234,5", "0,123"], [1234.5, 0.123]),
        (["1,234.5", "1 234", "1'234.5", "1,234,567"], [1234.5, 1234, 1234.5, 1234567]),
        (["\u22121,5e-2", "+.5", "> 100", "n/a"], [-0.015, 0.5, 100, np.nan]),
        (["4 µg/l", "5 ng/mL"], [4, 5]),
    ],
)
def test_numbers_as_typed(column, cells, values):
    np.testing.assert_equal(numbers(column("x", *cells), "x"), values)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["5", "1,234"], "Row 3.*1.234 or 1234"),
        (["5,8", "1.234"], "Row 3.*1.234 or 1234"),
        (["5", "5-6"], "Row 3.*not a number"),
        (["5", "3.4.2024"], "Row 3.*not a number"),
        (["5", "1e999"], "too large"),
        (["5 mm", "1 cm"], "mixes the units"),
        (["45%", "0.3"], "percentages and fractions"),
        (["5", "-99"], "Row 3.*impossible"),
    ],
)
def test_doubtful_numbers_are_refused(column, cells, message):
    with pytest.raises(InputError, match=message):
        clinical.measurements(column("psa", *cells), "psa")


@pytest.mark.parametrize(
    ("name", "cells", "options", "labels"),
    [
        ("event", ["YES", "no", "1.0", "FALSE", ""], {}, [True, False, True, False, None]),
        ("margin", ["+", "-"], {}, [True, False]),
        ("case_ISUP", ["0", "2", "3"], {}, [False, False, True]),
        ("gleason", ["5", "7", "9"], {"endpoint": "isup2"}, [False, True, True]),
        ("result", ["3+4", "4+3", "BPH"], {}, [False, True, False]),
        ("dcaps", ["1", "2.0"], {"positive": ["2"]}, [False, True]),
    ],
)
def test_outcomes(column, name, cells, options, labels):
    assert read_outcome(column(name, *cells), name, default_endpoint="isup3", **options)[0] == labels


@pytest.mark.parametrize(
    ("name", "cells", "options", "message"),
    [
        ("dcaps", ["1", "2"], {}, "--positive"),
        ("event", ["yes"] * 20 + ["maybe"], {}, "Row 22.*neither yes nor no"),
        ("event", ["yes", "no"], {"positive": ["ja"]}, "No row has 'ja'"),
        ("event", ["1", "0"], {"endpoint": "isup2"}, "does not apply"),
        ("gleason", ["6", "7"], {}, "Row 3.*ambiguous"),
        ("gleason", ["3", "4"], {}, "Row 3.*ambiguous"),
    ],
)
def test_doubtful_outcomes_are_refused(column, name, cells, options, message):
    with pytest.raises(InputError, match=message):
        read_outcome(column(name, *cells), name, default_endpoint="isup3", **options)


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("gleason", ["6", "7", "9"], [6, 7, 9]),
        ("biopsy", ["3+4", "7b", "benign"], [2, 3, 0]),
        ("lesion_ISUP", ["1,3", "2"], [3, 2]),
        ("PI-RADS", ["3,4", "2"], [4, 2]),
        ("stage", ["cT2a", "T2A", "1c"], ["T2a", "T2a", "T1c"]),
        ("gleason_high", ["yes", "no"], ["yes", "no"]),
        ("note", ["=1+1", "=2+2"], ["=1+1", "=2+2"]),
        ("dre", ["Y", "no", ""], ["yes", "no", None]),
        ("site", ["Köln", "KÖLN.", "Köln", "Bonn"], ["Köln", "Köln", "Köln", "Bonn"]),
    ],
)
def test_predictors(column, name, cells, values):
    assert read_predictor(column(name, *cells), name) == values


def test_risk_groups_are_derived_and_ordered(read):
    sheet = read("PSA,Gleason,cT\n25,3+3,cT1c\n10,3+3,cT1c\n4,3+4,cT2a\n4,3+3,\n")
    assert read_predictor(sheet, "eau") == ["high", "intermediate", "intermediate", None]
    table = model_table(sheet, [True] * 4, ["damico"])
    assert table.predictors[0].levels == ("low", "intermediate", "high")
    assert (table.X.ravel().tolist(), table.dropped) == ([2, 0, 1], {5: "no damico"})
    with pytest.raises(InputError, match="one stage column"):
        read_predictor(read(CLEAN), "eau")


@pytest.mark.parametrize(
    ("header", "found"),
    [
        ("study_id,patient_age,patient_id", "patient_id"),
        ("Pat.-Nr.,pT,x", "Pat.-Nr."),
        ("ID,x,case", "ID"),
        ("x,pT,case", None),
    ],
)
def test_the_patient_column_is_found(read, header, found):
    third = ["0", "1", "1"] if header.endswith("case") else ["a", "b", "b"]
    assert find_patient_column(read(header + "".join(f"\n{i},{i},{c}" for i, c in enumerate(third)))) == found


def test_patients_match_as_text_and_never_ambiguously():
    known = ["P1", "007", "ab", "AB", "08", "8", "09"]
    found = clinical.match_patients([" p1", "7", "Ab", "AB", "008", "09", "9", "other"], known)
    assert found == {" p1": "P1", "7": "007", "AB": "AB", "09": "09"}


@pytest.mark.parametrize(
    ("cells", "row"),
    [
        (("61", "74", "999", "58"), 4),
        (("3", "99", "5", "4"), 3),
        (("5,8", "-99", "12", "7"), 3),
        (("-1.2", "0.4", "-999.0", "1.1"), 4),
        ((*map(str, range(30, 42)), "-1"), 14),
    ],
)
def test_a_code_for_a_missing_value_is_not_taken_for_a_measurement(column, cells, row):
    with pytest.raises(InputError, match=f"Row {row}, column x: .* may stand for a missing one"):
        read_predictor(column("x", *cells), "x")


@pytest.mark.parametrize(
    ("cells", "last"),
    [
        (("61", "74", "99"), 99),
        (("120", "640", "999"), 999),
        (("5.8", "12", "~999"), 999),
        (("5.8", "12", "999 ng/ml"), 999),
        (("0", "1", "-1"), -1),
        (("-40", "25", "-99"), -99),
    ],
)
def test_such_a_number_among_its_like_is_a_value(column, cells, last):
    assert read_predictor(column("x", *cells), "x")[-1] == last
