import sys
import textwrap

import pytest

from cli_chat import CliChatError, TurnFailedError, events
from tests.support.waiting import wait_until


@pytest.fixture
def bot_of(run, open_bot):
    def write_and_open(source, name="answer", **options):
        run.write("mine.py", "import asyncio, sys\n" + textwrap.dedent(source))
        return open_bot(f"python:mine:{name}", **options)

    return write_and_open


@pytest.fixture
def forget_packages():
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] == "shop"]:
        del sys.modules[name]


@pytest.mark.parametrize(
    "source",
    [
        "def answer(m, h): return f'{m} {h}'",
        "def answer(m, h): yield m; yield f' {h}'",
        "async def answer(m, h): await asyncio.sleep(0); return f'{m} {h}'",
        "async def answer(m, h): yield m; await asyncio.sleep(0); yield f' {h}'",
        "def answer(m, h): return asyncio.run(asyncio.sleep(0, f'{m} {h}'))",
        "def answer(m, *, history): yield m; yield None; yield f' {history}'",
        "def answer(m, site, history): return f'{m} {history}'",
        "def answer(*given): return '%s %s' % given",
        "def answer(m, h): return f'{m} {[dict(role=x.role, content=x.content) for x in h]}'",
        "answer = lambda m, h, polite=True: iter([m, f' {h}'])",
        "class Bot:\n async def __call__(self, m, h): return f'{m} {h}'\nanswer = Bot()",
    ],
)
def test_every_form_of_function_gets_the_message_and_the_history(bot_of, source):
    chat = bot_of(source).chat()
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hi []"}]

    assert chat.prompt("Hi").response == "Hi []"
    assert chat.prompt("More").response == f"More {history}"


def test_the_history_may_be_left_out(bot_of):
    assert bot_of("def answer(message): return message * 2").prompt("Hi").response == "HiHi"


def test_events_give_sources_intents_and_the_model(bot_of):
    chat = bot_of("""
        import numpy
        from cli_chat import Source, events

        def answer(message, history):
            yield events.Started(model="ours-2")
            yield events.Retrieved([Source("faq"), Source("pricing", score=numpy.float32(0.5))])
            yield events.Classified("LEARN", ["pricing"])
            sys.answered = True
            yield "It is $49 [2]."
    """).chat()

    assert list(chat.rank("Price?"))[-1].turn.intent == "LEARN"
    assert not hasattr(sys, "answered")
    turn = chat.prompt("Price?")
    del sys.answered

    assert (turn.model, turn.intent, turn.skills) == ("ours-2", "LEARN", ["pricing"])
    assert [(s.page, s.score, s.cited) for s in turn.sources] == [
        ("faq", 0, False),
        ("pricing", 0.5, True),
    ]


def test_a_plain_function_is_not_run_for_a_ranking(bot_of):
    *_, finished = bot_of("def answer(m, h): raise SystemExit").chat().rank("Hi")

    assert (finished.turn.status, finished.turn.intent) == ("ok", None)


def test_further_parameters_are_filled_by_name(bot_of, run):
    run.write(".env.staging", "SHOP=Lyon")
    source = """
        def answer(message, history, session_id, *, site, context, env):
            return f"{session_id} {site} {context['user']} {env['SHOP']}"
    """
    chat = bot_of(source, context={"user": "ada"}, env="staging").chat("one")

    assert chat.prompt("Hi").response == "one demo ada Lyon"


def test_an_async_stream_stays_in_one_task_and_every_turn_on_one_loop(bot_of):
    chat = bot_of("""
        loops = set()

        async def answer(message, history):
            loops.add(asyncio.get_running_loop())
            task = asyncio.current_task()
            yield "Same: "
            yield f"{task is asyncio.current_task()} {len(loops)}"
    """).chat()

    assert [chat.prompt("Hi").response for _ in range(2)] == ["Same: True 1"] * 2


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_cancelling_lets_the_function_clean_up(bot_of, workspace, kind):
    source = f"""
        {kind} answer(message, history):
            try:
                yield "One"
                open("went-on", "w").close()
            finally:
                open("cleaned", "w").close()
    """
    stream = bot_of(source).chat().stream("Hi")
    next(each for each in stream if isinstance(each, events.Text))

    stream.close()

    wait_until((workspace.root / "cleaned").exists, seconds=60)
    assert not (workspace.root / "went-on").exists()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("pass", "gave no text"),
        ("return {'text': 'Hi'}", "gave a dict. Return text"),
        ("yield b'Hi'", "gave a bytes"),
        ("return ''", "gave no text"),
        ("return 1 / 0", r"mine.py, line 4: ZeroDivisionError: division by zero"),
        ("yield 'Hi'; sys.exit(3)", "SystemExit.*3"),
        ("sys.exit(3)", "SystemExit.*3"),
        ("raise asyncio.CancelledError", "CancelledError"),
        ("yield events.Text(7)", "faulty Text: Expected `str`, got `int`"),
        ("yield events.Routed('ELSEWHERE')", "faulty Routed"),
        ("yield events.Retrieved([Source('a', score=float('nan'))])", r"sources\[0\].score"),
        ("yield events.Finished(None)", "gave a Finished"),
        ("while True: yield 'On and on. ' * 1000", "longer than 1,000,000 characters"),
    ],
)
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_function_that_goes_wrong_fails_only_its_turn(bot_of, kind, body, expected):
    bot = bot_of(f"from cli_chat import Source, events\n{kind} answer(m, h):\n {body}")

    for _ in range(2):
        with pytest.raises(TurnFailedError, match=expected):
            bot.prompt("Hi")


@pytest.mark.usefixtures("forget_packages")
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mine:answer", "There is no bot 'mine:answer'. Use builtin, python:"),
        ("python:mine", "names no function"),
        ("python:", "names no function"),
        ("python:./shop/bot.py:answer", "Write python:shop.bot:answer"),
        ("python:yours:answer", "There is no module yours in"),
        ("python:shop.absent:answer", "There is no module shop.absent in"),
        ("python:mine:anwser", "mine has no anwser. Did you mean answer?"),
        ("python:mine:Bot", "is a class"),
        ("python:mine:NAME", "is of type str"),
        ("python:mine:lonely", r"Define it as \(message\), adding any of: history"),
        ("python:broken:answer", "broken.py, line 1: SyntaxError"),
        ("python:shop.needy:answer", "needy.py, line 1: ModuleNotFoundError.*not_installed"),
        ("python:shop.leaving:answer", "leaving.py, line 1: SystemExit"),
    ],
)
def test_a_bot_that_cannot_be_loaded_is_named_and_stores_nothing(run, open_bot, name, expected):
    run.write(
        "mine.py", "NAME = 'x'\nclass Bot: ...\ndef answer(m, h): ...\ndef lonely(m, h, x): ..."
    )
    run.write("broken.py", "def answer(:")
    run.write("shop/needy.py", "import not_installed")
    run.write("shop/leaving.py", "raise SystemExit(2)")
    chat = open_bot(name).chat()

    with pytest.raises(CliChatError, match=expected):
        chat.prompt("Hi")

    assert chat.turns == []


@pytest.mark.usefixtures("forget_packages")
def test_modules_are_found_in_the_site_then_the_workspace(run, open_bot):
    run.write("shop/__init__.py", "")
    run.write("shop/words.py", "HELLO = 'From the package'")
    run.write("shop/bot.py", "from .words import HELLO\nclass desk:\n ask = lambda m, h: HELLO")
    run.write("bot.py", "def answer(m, h): return 'From the workspace'")
    for site in ("a", "b", "c"):
        run.write(f"sites/{site}/site.toml", 'bot = "python:bot:answer"')
    for site in ("a", "b"):
        run.write(f"sites/{site}/bot.py", f"def answer(m, h): return 'From {site}'")
    first = open_bot(None, "a")

    answers = [first.for_site(site).prompt("Hi").response for site in ("a", "b", "c")]
    assert answers == ["From a", "From b", "From the workspace"]
    run.write("sites/a/bot.py", "def answer(m, h): return 'Edited'")
    assert first.prompt("Hi").response == "Edited"

    assert open_bot("python:shop.bot:desk.ask", "a").prompt("Hi").response == "From the package"
    run.write("sites/b/shop/bot.py", "")
    with pytest.raises(CliChatError, match="is hidden by"):
        open_bot("python:shop.bot:desk.ask", "b").prompt("Hi")
