from datetime import date

from cli_chat.core.events import Text
from cli_chat.core.messages import Message
from cli_chat.models.cassette import Cassette


def test_a_prompt_with_the_date_plays_on_a_later_day_and_costs_nothing(
    llm, make_settings, tmp_path
):
    def ask(question, day, record):
        cassette = Cassette(tmp_path / "calls.json", record)
        model = cassette.open_model("openai:gpt-4o", make_settings(**llm.env))
        today = model.today(date(2027, 1, day))
        reply = list(model.stream([Message("user", f"It is {today}. {question}")]))
        model.close()
        cassette.close()
        return reply

    llm.reply("Yes.")
    assert ask("Are you open?", 1, record=True)[-1].cost > 0
    ask("And tomorrow?", 2, record=True)

    text, *_, details = ask("Are you open?", 3, record=False)

    assert (text, details.cost) == (Text("Yes."), 0)
    assert ask("And tomorrow?", 4, record=False)[-1].replayed
    assert len(llm.requests) == 2
