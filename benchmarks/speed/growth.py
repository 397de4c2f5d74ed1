"""How cost grows with a conversation, a site and a store."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count

from benchmarks.speed.stage import MESSAGE, SITE, Stage
from benchmarks.speed.timing import interleaved, show, show_ratio, stopwatch
from cli_chat import Chat, events
from cli_chat.knowledge.passages import split_page
from cli_chat.site.pages import page_files, read_page


def long_conversation(stage: Stage) -> None:
    """Turn 1,000 against turn 2"""
    messages = (f"{MESSAGE} It is number {number}." for number in count())

    def by_command(chat: Chat) -> float:
        seconds = stage.command("cli-chat", next(messages), "--session", chat.id)()
        chat.undo()
        return seconds

    def by_api(chat: Chat) -> float:
        return stopwatch(lambda: chat.prompt(next(messages)))

    with stage.chatbot() as chatbot:

        def conversation(turns: int) -> Chat:
            chat = chatbot.chat(persist=True)
            for _ in range(turns):
                chat.prompt(next(messages))
            return chat

        long = conversation(999)
        subjects = {
            "cold, turn 2": partial(by_command, conversation(1)),
            "cold, turn 1,000": partial(by_command, long),
        }
        times = interleaved(subjects, stage.rounds)
        subjects = {
            "API, turn 2": lambda: by_api(conversation(1)),
            "API, turn 1,000": partial(by_api, long),
        }
        times |= interleaved(subjects, stage.rounds)
    for way in ("cold", "API"):
        show_ratio(times, f"{way}, turn 1,000", f"{way}, turn 2")


def large_site(stage: Stage) -> None:
    """A site ten times as large"""
    folder = stage.folder / "sites" / SITE / "pages"
    pages = [read_page(name, folder / entry.path) for name, entry in page_files(folder)]
    passages = sum(len(split_page(page)) for page in pages)
    seconds = {}
    for copies in (1, 10):
        target = stage.add_site(f"times{copies}")
        for copy in range(copies):
            for number, page in enumerate(pages):
                # A title is embedded with each passage, so no copy can borrow another's vectors.
                edition = replace(page, title=f"Edition {copy}")
                (target / f"{copy}-{number}.md").write_text(edition.to_markdown())
        seconds[copies], memory = stage.turn(f"times{copies}").seconds_and_megabytes()
        rate = f"{passages * copies / seconds[copies]:.0f} passages a second"
        figure = f"{seconds[copies]:.1f} s ({seconds[copies] / seconds[1]:.1f} times), {rate}"
        show(f"first turn, {len(pages) * copies:,} pages", f"{figure}, {memory:.0f} MB")
    times = interleaved(
        {"small": stage.turn("times1"), "large": stage.turn("times10")}, stage.rounds
    )
    show_ratio(times, "large", "small")

    with (target / "0-0.md").open("a") as file:
        file.write("\nThis sentence is new.\n")
    with stage.chatbot() as chatbot:
        work = chatbot.for_site("times10").chat().stream(MESSAGE)
        totals = {each.text: each.total for each in work if isinstance(each, events.Progress)}
    show("one page edited", ", ".join(f"{text}: {total}" for text, total in totals.items()))


def many_conversations(stage: Stage) -> None:
    """cli-session list, with 10,000 conversations against 100"""
    with stage.chatbot() as chatbot:
        turn = replace(chatbot.prompt(MESSAGE), sources=[], model_calls=[])
    for store in ("SQLite", "Redis"):
        subjects = {}
        for database, size in enumerate((100, 10_000), start=1):
            home = stage.folder / f"{store}-{size}"
            variables = {"CLI_CHAT_HOME": str(home)}
            if store == "Redis":
                variables["REDIS_URL"] = f"{stage.redis_url.removesuffix('0')}{database}"
            with closing(stage.chatbot(home, **variables)) as chatbot:
                for number in range(size):
                    chatbot.service.history.append([replace(turn, session_id=f"id-{number}")])
            subjects[f"{store}, {size:,}"] = stage.command("cli-session", "list", **variables)
        show_ratio(interleaved(subjects, stage.rounds), f"{store}, 10,000", f"{store}, 100")
