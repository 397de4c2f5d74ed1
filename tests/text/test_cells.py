from datetime import date, datetime, time, timedelta

import pytest

from cli_chat.text.cells import as_shown


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (1490, '"$"#,##0', "$1,490"),
        (7.4, '#,##0.00\\ "€";\\-#,##0.00\\ "€"', "7.40 €"),
        (7.405, "[$£-809]#,##0.00", "£7.41"),
        (63, "[$CHF]\\ 0.00", "CHF 63.00"),
        (12.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$12.50"),
        (0, '0.00;-0.00;"free; ask us"', "free; ask us"),
        (-5, '"$"0;[Red]("$"0)', "-$5"),
        (12.5, "0", "13"),
        (0.2, "0%", "20%"),
        (2.5, '0.0# "kg"', "2.5 kg"),
        (3, 'General" nights"', "3 nights"),
        (25_000, '0,"k"', "25k"),
        (1067, "00000", "01067"),
        (4155550132, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "(415) 555-0132"),
        (142685300, '0#" "##" "##" "##" "##', "01 42 68 53 00"),
        (1.5, "# ?/?", "1.5"),
        (1e300, "0.00E+00", "1" + "0" * 300),
        (42, "@", "42"),
        (42, ";;;", ""),
        ("cost", ";;;", ""),
        (None, None, ""),
        (datetime.combine(date(2027, 5, 9), time()), "d/m/yy", "2027-05-09"),
        (time(18, 30), "h:mm", "18:30"),
        (timedelta(hours=24), "[h]:mm", "24:00"),
    ],
)
def test_a_cell_reads_as_it_is_shown(value, number_format, shown):
    assert as_shown(value, number_format) == shown
