import pytest

from cli_chat.evals.grading.site_text import SiteText
from cli_chat.site.site import Site

ROOM = "Loft, with a view. It costs $80.\nParking"


@pytest.mark.parametrize(
    ("page", "is_said"),
    [
        ("# Rooms\n\nLoft – with a **view**.\n\nIt costs $80.\n\n- Parking\n- Wi-Fi", True),
        ("Loft, with a view. Enjoy your stay! It costs $80.\n\nParking", True),
        ("Loft, with a view. It costs $85.\n\nParking", False),
        ("Loft, with a view. It costs $80.\n\nNo parking", False),
        ("Loft, with a view. It costs $80.\n\nParking is extra", False),
        ("Loft, with a view. It costs $85.\n\nParking\n\nDen. It costs $80.\n\nParking", False),
        ("", False),
    ],
)
def test_a_page_says_a_text_whatever_its_layout(run, page, is_said):
    run.write("sites/s/pages/rooms.md", page)
    site = Site.load(run.write("sites/s/site.toml", "").parent)

    assert SiteText(site).says("pages/Rooms.md", ROOM) == is_said
