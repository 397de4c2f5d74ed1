from cli_chat.core.turn import Turn
from cli_chat.history import open_history


def test_round_trip(make_settings, store_env):
    history = open_history(make_settings(**store_env))
    turns = [Turn(session_id="a", site_name="s", number=n, query="é") for n in (1, 2)]
    with history.lock("a"):
        history.append(turns)
        history.append(turns)
    assert history.turns("a") == turns
    history.truncate("a", 1)
    assert history.summaries() == [history.summary("a")]
    assert history.session_ids("", limit=3) == ["a"]
