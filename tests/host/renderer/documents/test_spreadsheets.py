from datetime import date, datetime

import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Color, Font, PatternFill
from openpyxl.worksheet.table import Table, TableStyleInfo

from sendless.host.renderer.documents import sheets
from sendless.host.renderer.documents.number_formats import show
from tests.host.renderer.documents.files import long_xlsx, raw_xlsx, read, xls, xlsx

WHITE, NAVY = Font(color="FFFFFF"), PatternFill("solid", "000080")


def cell(**attributes):
    return lambda sheet: [setattr(sheet["B2"], name, value) for name, value in attributes.items()]


def row(name, value):
    return lambda sheet: setattr(sheet.row_dimensions[2], name, value)


def column(name, value):
    return lambda sheet: setattr(sheet.column_dimensions["B"], name, value)


def moved_to_sheet(state):
    def change(sheet):
        other = sheet.parent.create_sheet("Other")
        other["A1"], other.sheet_state, sheet["B2"] = sheet["B2"].value, state, None

    return change


def white_in_table(cells):
    def change(sheet):
        sheet["B2"].font = WHITE
        sheet.add_table(Table(displayName="T", ref=cells, tableStyleInfo=TableStyleInfo("TableStyleMedium2")))

    return change


def white_under_rule(cells):
    def change(sheet):
        sheet["B2"].font = WHITE
        sheet.conditional_formatting.add(cells, FormulaRule(["TRUE"], fill=NAVY))

    return change


# Each hides the cell B2, and has a twin that does not.
TRICKS = {
    "sheet": (moved_to_sheet("hidden"), moved_to_sheet("visible")),
    "very hidden sheet": (moved_to_sheet("veryHidden"), moved_to_sheet("visible")),
    "row": (row("hidden", True), row("hidden", False)),
    "flat row": (row("height", 0.5), row("height", 12)),
    "column": (column("hidden", True), column("hidden", False)),
    "thin column": (column("width", 0.1), column("width", 5)),
    "format": (cell(number_format=";;;"), cell(number_format=";;;@")),
    "format's colour": (cell(number_format="[White]@"), cell(number_format="[Red]@")),
    "white": (cell(font=WHITE), cell(font=WHITE, fill=NAVY)),
    "theme": (cell(font=Font(color=Color(theme=0))), cell(font=Font(color=Color(theme=0, tint=-0.5)))),
    "black on black": (
        cell(fill=PatternFill("solid", "FF000000")),
        cell(fill=PatternFill("solid", "FFFF00")),
    ),
    "tiny": (cell(font=Font(size=1)), cell(font=Font(size=6))),
    "table": (white_in_table("A1:B2"), white_in_table("A2:B3")),
    "conditional format": (white_under_rule("A1:A9"), white_under_rule("A1 B2:C3")),
    "part of a cell": tuple(
        cell(value=CellRichText("a ", TextBlock(InlineFont(color=colour), "secret")))
        for colour in ("FFFFFF", "FF0000")
    ),
}


@pytest.mark.parametrize(("hidden", "visible"), TRICKS.values(), ids=TRICKS)
def test_a_hidden_cell_is_dropped_and_its_visible_twin_kept(hidden, visible):
    dropped, kept = (read(xlsx(["a", "b"], ["c", "secret"], change=each)) for each in (hidden, visible))
    assert ("secret" in dropped.text, dropped.hidden_dropped) == (False, True)
    assert ("secret" in kept.text, kept.hidden_dropped) == (True, False)


def test_a_row_is_a_line_and_cells_keep_their_columns():
    data = xlsx(
        ["Two\nlines", 90, None, True],
        [None, 80, date(2026, 3, 1), datetime.fromisoformat("2026-03-01 09:30")],
        change=cell(font=Font(strike=True)),
    )
    text = "[sheet Sheet]\nTwo lines\t90\t\tTRUE\n\t~~80~~\t2026-03-01\t2026-03-01 09:30:00"
    assert read(data) == ("spreadsheet", text, False, False, 0, ())


def test_an_empty_hidden_column_leaves_no_gap_and_no_flag():
    assert read(xlsx(["a", None, "c"], change=column("hidden", True)))[1:3] == ("[sheet Sheet]\na\tc", False)


def test_a_formula_gives_its_saved_result():
    data = raw_xlsx("<sheetData><row><c><f>1+2</f><v>3</v></c><c><f>A1</f></c></row></sheetData>")
    assert read(data).text == "[sheet Sheet]\n3\t[formula with no saved result]"


@pytest.mark.parametrize("dimension", ["A1", "A1:XFD1048576"])
def test_a_far_cell_costs_nothing_whatever_the_dimension_says(dimension):
    far = '<row r="1048576"><c r="XFD1048576"><v>7</v></c></row>'
    data = raw_xlsx(f'<dimension ref="{dimension}"/><sheetData>{far}</sheetData>')
    assert read(data).text == "[sheet Sheet]\n[16383 empty cells]\t7"


def test_a_long_sheet_stops_at_the_limit():
    document = read(long_xlsx(5000), limit=40)
    assert (document.text, document.truncated) == ("[sheet Sheet]\nOrder 1\t1\t9.5\nOrder 2\t2\t9.", True)


def test_empty_cells_are_not_scanned_without_end(monkeypatch):
    monkeypatch.setattr(sheets, "MAX_CELLS", 100)
    assert read(raw_xlsx(f"<sheetData>{'<row><c/></row>' * 100}</sheetData>")).truncated


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (0.256, "0.0%", "25.6%"),
        (2.675, "0.00", "2.68"),
        (0.5, "#.##", ".5"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (-1234.5, '"$"#,##0.00', "-$1,234.50"),
        (-1234.5, "#,##0.00_);(#,##0.00)", "(1,234.50)"),
        (-5, "0;[Red]0", "-5"),
        (1234.5, r"#,##0.00\ [$€-407]", "1,234.50 €"),
        (0, '_($* #,##0_);_($* (#,##0);_($* "-"??_);_(@_)', "$-"),
        (2_500_000, '0.0,,"M"', "2.5M"),
        (2134, "00000", "02134"),
        (2025550123, "[<=9999999]###-####;(###) ###-####", "(202) 555-0123"),
        (3, '0 "days"', "3 days"),
        (12345.678, "0.00E+00", "12345.678"),
        (46082, "m/d/yy", "2026-03-01"),
        (46082, "[$-409]mmm-yy;@", "2026-03"),
        (46082, "dddd", "2026-03-01"),
        (0.75, "h:mm AM/PM", "18:00"),
        (1.5, "[h]:mm", "36:00"),
        (1e20, "yyyy-mm-dd", "1e+20"),
        (5, ";;;", ""),
        ("n/a", "0.00", "n/a"),
    ],
)
def test_a_value_is_shown_in_its_format(value, number_format, shown):
    assert show(value, number_format, from_1904=False).text == shown


def test_dates_can_count_from_1904():
    assert show(1, "d/m/y", from_1904=True).text == "1904-01-02"


def test_an_xls_file_reads_the_same_way():
    data = xls([("Größe", "white on black"), (90, "struck"), (46082, "date"), (0.25, "percent")])
    assert read(data)[:3] == ("spreadsheet", "[sheet Sheet]\nGröße\t~~90~~\t2026-03-01\t25%", False)


@pytest.mark.parametrize(
    ("style", "hide", "hidden"),
    [
        ("plain", "", False),
        ("white", "", True),
        *(("plain", hide, True) for hide in ("sheet", "row", "column")),
    ],
)
def test_hidden_cells_of_an_xls_file_are_dropped(style, hide, hidden):
    document = read(xls([("a", "plain")], [("b", "plain"), ("secret", style)], hide=hide))
    assert ("secret" not in document.text, document.hidden_dropped) == (hidden, hidden)
