"""The options and the Python names that the manual has shown may grow in number, but not go."""

from scripts.reference import everything, interface, read_snapshot


def missing(wanted, there):
    lacking = {name: parts - there[name] for name, parts in wanted.items() if name in there}
    return {name: parts for name, parts in (wanted | lacking).items() if parts or name not in there}


def test_all_that_was_shown_is_still_there():
    assert missing(read_snapshot(), everything()) == {}


def test_all_that_is_shown_is_in_the_snapshot():
    assert missing(interface(), read_snapshot()) == {}, "Run: make reference"
