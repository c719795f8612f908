import datetime
import io

import openpyxl
import pytest

from maxmargin.io.tables import xlsx_sheets

ROWS = [["team", "zone", "score"], *([f"t{i}", "west", 1.5 * i**2] for i in range(6))]


def saved(change):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in ROWS:
        book.active.append(row)
    change(book.active)
    book.save(stream)
    return stream.getvalue()


def test_merged_cells_have_their_ranges_value_but_a_merged_footnote_is_no_row(read):
    def merge(sheet):
        sheet["B5"], sheet["A8"] = "east", "Scores are out of forty"
        for cells in ("B2:B4", "B5:B7", "A8:C8"):
            sheet.merge_cells(cells)

    assert read(saved(merge)).text(1).to_pylist() == ["west"] * 3 + ["east"] * 3


@pytest.mark.parametrize("cell", ["XFD1048576", "A900000", "ZZ3"])
def test_a_far_space_changes_nothing(read, cell):
    found = read(saved(lambda sheet: sheet.__setitem__(cell, " ")))
    assert found.cells == read(saved(lambda sheet: None)).cells


def test_a_sheet_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(xlsx_sheets, "MAX_CELLS", 20)
    with pytest.raises(ValueError, match="limit of 20 cells"):
        read(saved(lambda sheet: None))


def test_a_hidden_sheet_is_read_only_by_name(read):
    def hide(sheet):
        other = sheet.parent.copy_worksheet(sheet)
        other.title, other.sheet_state, other["A1"] = "old", "hidden", "club"

    assert [read(saved(hide), sheet=name).names[0] for name in (None, "old")] == ["team", "club"]


def test_errors_and_formulas_without_a_value_are_noted(read):
    def spoil(sheet):
        sheet["C3"], sheet["C5"], sheet["C6"] = "#DIV/0!", "=C4*2", "=C5*2"

    columns = read(saved(spoil))
    assert columns.text(2).to_pylist() == ["0", None, "6", None, None, "37.5"]
    assert [note.text[:43] for note in columns.notes] == [
        "1 cell(s), from line 3 on, hold an error, a",
        "2 cell(s), from line 5 on, hold a formula w",
    ]


def test_a_duration_out_of_range_is_refused(read):
    def spoil(sheet):
        sheet["C2"] = datetime.timedelta(days=1)
        sheet["C3"], sheet["C3"].number_format = 1e300, sheet["C2"].number_format

    with pytest.raises(ValueError, match="out of range"):
        read(saved(spoil))


def test_a_sheets_total_is_left_out(read):
    assert len(read(saved(lambda sheet: sheet.append(["Totals", None, 82.5])))) == 6
