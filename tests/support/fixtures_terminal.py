"""`terminal`: a command in a real pseudo-terminal, and the screen that a user would see.

console = terminal("cli-chat", "-i", "-s", "demo")
assert "$49" in console.ask("How much is the Team plan?")
console.enter("Cancel my order")
console.wait_for("Allow once")
console.press(CTRL_C)
console.wait_for_prompt()
console.leave()
"""

import time

import pexpect
import pyte
import pytest

from tests.support.commands import BIN

CTRL_C, CTRL_D, ENTER, TAB, UP = "\x03", "\x04", "\r", "\t", "\x1b[A"
PROMPT = "you ›"
PATIENCE = 90


class Terminal:
    def __init__(self, shell, command, args, env=None, rows=24, columns=100, prompt=PROMPT):
        self.prompt = prompt
        self.raw = ""
        """All that the command has written, escape codes included."""
        self.screen = pyte.HistoryScreen(columns, rows, history=100_000)
        self._stream = pyte.Stream(self.screen)
        environment = shell.environment({"TERM": "xterm-256color", "NO_COLOR": "", **(env or {})})
        self.process = pexpect.spawn(
            str(BIN / command),
            [str(each) for each in args],
            cwd=shell.folder,
            env={k: v for k, v in environment.items() if k not in ("COLUMNS", "LINES")},
            dimensions=(rows, columns),
            encoding="utf-8",
        )
        self.process.delaybeforesend = None

    @property
    def rows(self):
        """Each row's cells, from the first that scrolled away."""
        visible = (self.screen.buffer[y] for y in range(self.screen.lines))
        return [*self.screen.history.top, *visible]

    @property
    def lines(self):
        return [self._text_of(row) for row in self.rows]

    @property
    def text(self):
        return "\n".join(self.lines).rstrip()

    @property
    def cursor_line(self):
        return self._text_of(self.screen.buffer[self.screen.cursor.y])

    def cell(self, text):
        """The first character of the text where it last stands: `.fg`, `.bold` and so on."""
        row = [row for row in self.rows if text in self._text_of(row)][-1]
        return row[self._text_of(row).index(text)]

    def press(self, keys):
        self.process.send(keys)

    def enter(self, line):
        self.press(line + ENTER)

    def paste(self, text):
        self.press(f"\x1b[200~{text}\x1b[201~")

    def ask(self, line):
        """Enter a line at the console's prompt. Gives all that is shown before the next."""
        self.wait_for_prompt()
        start = self._cursor_row
        self.enter(line)
        self.wait_until(lambda: self._cursor_row > start and self.cursor_line == self.prompt)
        return "\n".join(self.lines[start + 1 : self._cursor_row]).strip("\n")

    def wait_for(self, text):
        self.wait_until(lambda: text in self.text)

    def wait_for_prompt(self):
        self.wait_until(lambda: self.cursor_line == self.prompt)

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self._read(deadline), f"The command ended. The screen:\n{self.text}"

    def leave(self):
        self.wait_for_prompt()
        self.press(CTRL_D)
        self.finish()

    def finish(self, code=0):
        """Wait for the end. The exit code must be `code`, and there is never a traceback."""
        deadline = time.monotonic() + PATIENCE
        while self._read(deadline):
            pass
        assert "Traceback" not in self.raw, self.text
        assert self.process.wait() == code, self.text

    @property
    def _cursor_row(self):
        return len(self.screen.history.top) + self.screen.cursor.y

    def _text_of(self, row):
        return "".join(row[x].data for x in range(self.screen.columns)).rstrip()

    def _read(self, deadline):
        try:
            data = self.process.read_nonblocking(65536, max(deadline - time.monotonic(), 0))
        except pexpect.EOF:
            return False
        except pexpect.TIMEOUT:
            pytest.fail(f"It never came. The screen:\n{self.text}", pytrace=False)
        self.raw += data
        self._stream.feed(data)
        return True


@pytest.fixture
def terminal(run):
    """Starts a command as `run` would, but in a terminal."""
    started = []

    def start(command, *args, **options):
        started.append(Terminal(run, command, args, **options))
        return started[-1]

    yield start
    for each in started:
        each.process.close(force=True)
