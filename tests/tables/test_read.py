import datetime

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from histosurv.errors import HistosurvError
from histosurv.tables import limits
from histosurv.tables.delimited import trim
from histosurv.tables.read import read_table
from histosurv.tables.write import write_csv, write_table

CLEAN = "id,last seen,grade\n007,12.5,G1\nNA,3,\n"
CELLS = {"id": ["007", "NA"], "last seen": ["12.5", "3"], "grade": ["G1", ""]}


def read(tmp_path, text, wanted=tuple(CELLS)):
    (tmp_path / "table.csv").write_bytes(text.encode())
    return read_table(tmp_path / "table.csv", wanted=wanted)


def save_book(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n") + ",,,\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Cohort A; second export\n\n" + CLEAN,
        "#Id,Last seen,Grade\n#STRING,NUMBER,STRING\n" + CLEAN,
        "Patient,Follow-up,\n" + CLEAN,
        CLEAN.replace("id,last seen,grade", " ID ,Last_Seen,GRADE"),
        CLEAN.replace("\nNA", "\n\n# checked, twice\nid,last seen,grade\nNA"),
        CLEAN.replace("\n007", "\nid,last_contact,grade\nCDE_ID:1,CDE_ID:2,CDE_ID:\n007"),
        CLEAN.replace("3,\n", "3"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text).to_dict("list") == CELLS


@pytest.mark.parametrize(
    ("encoding", "name", "levels"),
    [
        *((each, "Größe", ["Mundhöhle", "12 µm"]) for each in ("cp1252", "utf-8", "utf-8-sig", "utf-16")),
        *((each, "site", ["oral", "larynx"]) for each in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        ("cp1252", "años", ["São Paulo", "–"]),
        ("cp1252", "site", ["décédé", "patient’s"]),
        ("gbk", "性别", ["男", "女"]),
        ("cp932", "性別", ["男性", "女性"]),
        ("cp949", "성별", ["남자", "여자"]),
    ],
)
def test_text_is_read_in_the_encodings_that_excel_saves(tmp_path, encoding, name, levels):
    text = f"id\t{name}\r\n" + "".join(f"{n}\t{level}\r\n" for n, level in enumerate(levels * 10))
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_table(tmp_path / "a.txt", wanted=["id"])[name].tolist() == levels * 10


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_first_accent_far_down_is_read(tmp_path, encoding):
    (tmp_path / "a.csv").write_bytes(
        ("id,site\n" + "1,oral cavity\n" * 20_000 + "2,cavité\n").encode(encoding)
    )
    assert read_table(tmp_path / "a.csv")["site"].iloc[-1] == "cavité"


def test_rows_are_numbered_as_in_a_spreadsheet(tmp_path):
    table = read(tmp_path, 'Title\n\nid,note\n1,"two\nlines"\n\n2,x\n', wanted=())
    assert table["id"].to_dict() == {4: "1", 6: "2"}


def test_decimal_commas_are_not_taken_for_the_separator(tmp_path):
    assert read(tmp_path, "id;size, mm\n1;2,5\n2;3,5\n", wanted=())["size, mm"].tolist() == ["2,5", "3,5"]


def test_data_that_resembles_a_header_or_a_comment_is_kept(tmp_path):
    assert read(tmp_path, "marker,p\nmarker,1\n#2,\n", wanted=())["marker"].tolist() == ["marker", "#2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("id,last seen,grade\n1,2,G1\n2,3,5,G2\n", "row 3: more cells"),
        ("id,last seen,grade\n1,2,G1\n2,3,G1\n3,3,5,\n", "row 4: more cells"),
        ('id,last seen,grade\n1,2,"G1\n2,3,G2\n', "row 2: a quotation mark"),
        ("id,grade,grade\n1,G1,G2\n", "columns 2 and 3"),
    ],
)
def test_a_broken_table_is_refused_with_the_place(tmp_path, text, message):
    with pytest.raises(HistosurvError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "message"), [("a.csv", "is no text"), ("a.xlsx", "as a workbook"), ("a.parquet", "as Parquet")]
)
def test_a_file_in_another_format_is_refused(tmp_path, name, message):
    (tmp_path / name).write_bytes(bytes(range(256)))
    with pytest.raises(HistosurvError, match=message):
        read_table(tmp_path / name)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_every_format_has_the_limits(tmp_path, monkeypatch, limit):
    write_table(pd.DataFrame(CELLS), tmp_path / "a")
    save_book(tmp_path / "a.xlsx", only=[list(CELLS), ["1", "2", "3"]])
    monkeypatch.setattr(limits, limit, 1)
    for suffix in ("csv", "parquet", "xlsx"):
        with pytest.raises(HistosurvError, match="over the limit"):
            read_table(tmp_path / f"a.{suffix}")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(HistosurvError, match="500,000,000 bytes"):
        read_table(tmp_path / "a.csv")


def test_workbook_cells_become_text(tmp_path):
    rows = [["Title"], [], ["id", "n", "on"], ["007", 3, datetime.date(2020, 2, 1)], [8, 0.1 + 0.2, None]]
    table = read_table(save_book(tmp_path / "a.XLSX", notes=[["Read me"]], data=rows), wanted=["id"])
    assert table.to_dict("index") == {
        4: {"id": "007", "n": "3", "on": "2020-02-01"},
        5: {"id": "8", "n": "0.3", "on": ""},
    }


def test_cells_merged_downwards_fill_their_rows(tmp_path):
    rows = [["id", "Baseline"], [None, "site", "age"], ["a", "Oslo", 50], ["b", None, 60]]
    book = openpyxl.load_workbook(save_book(tmp_path / "a.xlsx", only=rows))
    for cells in ("A1:A2", "B1:C1", "B3:B4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", wanted=["id", "site"])
    assert table.to_dict("list") == {"id": ["a", "b"], "site": ["Oslo", "Oslo"], "age": ["50", "60"]}


def test_sheets_that_fit_equally_need_a_name_unless_they_are_extracts(tmp_path):
    both = [["id", "x"], ["a", 1], ["b", 2]]
    path = save_book(tmp_path / "a.xlsx", old=both, new=[["id", "x"], ["a", 5]])
    with pytest.raises(HistosurvError, match=r"'old', 'new'.*`sheet`"):
        read_table(path, wanted=["id"])
    with pytest.raises(HistosurvError, match="Did you mean 'new'"):
        read_table(path, sheet="news")
    assert read_table(path, sheet="New")["x"].tolist() == ["5"]
    assert len(read_table(save_book(path, whole=both, extract=both[:2]), wanted=["id"])) == 2


def test_formulas_are_written_as_text(tmp_path):
    table = pd.DataFrame(
        {"=A1": ["=1+1", "@x", "-2", "'=y"], "level": pd.Categorical(["+", "-"] * 2), "n": -1}
    )
    write_table(table, tmp_path / "a.1")
    lines = (tmp_path / "a.1.csv").read_text().splitlines()
    assert lines == ["'=A1,level,n", "'=1+1,'+,-1", "'@x,'-,-1", "-2,'+,-1", "''=y,'-,-1"]
    for suffix in ("csv", "parquet"):
        assert read_table(tmp_path / f"a.1.{suffix}").to_dict("list") == table.astype(str).to_dict("list")


@given(st.lists(st.text("ab1=+-@'\",;\t\r\n #µ", max_size=6).map(trim), min_size=1, max_size=8))
def test_written_text_is_read_back(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    write_csv(pd.DataFrame({"id": range(len(cells)), "text": cells}), path)
    assert read_table(path, wanted=["id", "text"])["text"].tolist() == cells


@given(st.text('id,;\t"\n\r#1\x00', max_size=30))
def test_any_text_gives_text_cells_or_a_message(tmp_path_factory, text):
    try:
        table = read(tmp_path_factory.getbasetemp(), text, wanted=["id"])
    except HistosurvError as error:
        assert "table.csv" in str(error)
    else:
        assert all(isinstance(cell, str) for cell in table.to_numpy().ravel())
