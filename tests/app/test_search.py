from cli_chat.app import search
from cli_chat.history.sqlite import MemoryHistory
from tests.history.support import turn


def test_pages_of_a_search_are_bounded_and_miss_nothing(monkeypatch):
    monkeypatch.setattr(search, "_SEARCHED_FOR_A_PAGE", 4)
    history = MemoryHistory()
    for number in range(10):
        answer = "A refund." if number in (9, 8, 7, 0) else "No."
        history.append([turn(1, str(number), at=number, response=answer)])

    def pages(text, size, after=None):
        page = search.browse(history, text, size=size, site_name="demo", after=after)
        ids = "".join(each.summary.session_id for each in page.conversations)
        return [ids, *(pages(text, size, page.after) if page.after else [])]

    assert pages(" ", 5) == ["98765", "43210"]
    assert pages("REFUND", 2) == ["98", "7", "0", ""]
