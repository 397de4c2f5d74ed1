"""Options and the Python API may grow, but nothing that was released may go or move."""

from scripts.reference import SNAPSHOT, interface


def test_all_that_was_released_is_still_there():
    assert set(SNAPSHOT.read_text().splitlines()) - interface() == set()


def test_all_that_is_new_is_in_the_snapshot():
    assert interface() - set(SNAPSHOT.read_text().splitlines()) == set(), "Run: make reference"
